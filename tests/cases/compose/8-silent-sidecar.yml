# The front service is shop. The helper shares only files with it.
x-stand-in: &stand-in   # any image with busybox; the lab can grant no capability, so no port is below 1024
  image: ${IMAGE:-lab-api}
  user: "33"
  cap_drop: [ALL]
  stop_grace_period: 1s
services:
  shop:
    <<: *stand-in
    command: [busybox, httpd, -f, -p, "8080"]
    ports: ["8080:8080"]
    volumes: ["certificates:/certificates:ro"]
  renew:
    <<: *stand-in
    command: [busybox, "true"]
    volumes: ["certificates:/certificates"]
volumes:
  certificates: {}
