import json

import pytest

from tests.support.real_host import fails
from tests.support.real_tuning import LOAD, stored


@pytest.mark.parametrize("fatal_call", [1, 2], ids=["first", "second"])
def test_a_container_that_failed_tasks_removed_is_made_again(api, docker, tmp_path, fatal_call):
    docker.run("web", "--publish=8081:8080", "--security-opt=no-new-privileges")
    leave = docker.recreation(web=["--publish=8081:8080"])
    fault = f"echo >> /run/calls; [ $(wc -l < /run/calls) != {fatal_call} ] || ! docker rm -f web"
    api.sh("rm -f /run/calls")
    (tmp_path / "faulty.yml").write_text(
        json.dumps([{"shell": fault}, {"include_tasks": leave["hotpath_recreate_tasks"]}])
    )
    variables = LOAD | leave | {"hotpath_recreate_tasks": "faulty.yml", "benchmark_url": "http://192.0.2.1:8081/"}
    assert "for web" in fails(
        api.play("tune", cwd=tmp_path, hotpath_steps="seccomp", seccomp_containers="web", **variables)
    )
    assert stored(tmp_path)[0]["api"]["steps"][0]["verdict"] == "invalid"
    assert not docker.may_unshare("web")
    assert json.loads(api.sh("docker inspect web"))[0]["HostConfig"]["SecurityOpt"] == ["no-new-privileges"]
