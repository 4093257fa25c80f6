# The front service is edge.
x-stand-in: &stand-in   # any image with busybox; the lab can grant no capability, so no port is below 1024
  image: ${IMAGE:-lab-api}
  user: "33"
  cap_drop: [ALL]
  stop_grace_period: 1s
services:
  edge:
    <<: *stand-in
    command: [busybox, httpd, -f, -p, "2080"]
    environment: {UPSTREAM: "http://shop:3000"}
    ports: ["8080:2080"]
    depends_on: [shop]
  shop:
    <<: *stand-in
    command: [busybox, httpd, -f, -p, "3000"]
