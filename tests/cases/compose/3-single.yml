# The front service is shop. One service, the same port inside and out.
x-stand-in: &stand-in   # any image with busybox; the lab can grant no capability, so no port is below 1024
  image: ${IMAGE:-lab-api}
  user: "33"
  cap_drop: [ALL]
  stop_grace_period: 1s
services:
  shop:
    <<: *stand-in
    command: [busybox, httpd, -f, -p, "8080"]
    ports: ["${PORT:-8080}:8080"]
    read_only: true
    security_opt: ["no-new-privileges:true"]
    restart: always
