# The front service is shop. It finds its database by name.
x-stand-in: &stand-in   # any image with busybox; the lab can grant no capability, so no port is below 1024
  image: ${IMAGE:-lab-api}
  user: "33"
  cap_drop: [ALL]
  stop_grace_period: 1s
services:
  shop:
    <<: *stand-in
    command: [busybox, httpd, -f, -p, "8080"]
    environment: {STORE: "store:5432"}
    ports: ["8080:8080"]
    depends_on: [store]
    networks: [inner]
  store:
    <<: *stand-in
    command: [busybox, httpd, -f, -p, "5432"]
    networks: [inner]
networks:
  inner: {}
