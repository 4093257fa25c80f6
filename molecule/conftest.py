from tests.support.fixtures import api, api_firewall, client, vm, vm_firewall
