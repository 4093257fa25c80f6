---
# The lab has no registry, so each service is the host's own nginx. Nested in the lab, it can be granted no capability.
x-nginx: &nginx
  image: lab-api
  command: [/usr/sbin/nginx, -c, /etc/nginx/own.conf]
  user: "33"
  cap_drop: [ALL]
  restart: unless-stopped

services:
  proxy:
    <<: *nginx
    ports: ["8080:8080"]
    volumes: ["./proxy.conf:/etc/nginx/own.conf:ro"]
    depends_on: [app]
  app:
    <<: *nginx
    volumes: ["./app.conf:/etc/nginx/own.conf:ro"]
    depends_on: [database]
  database:
    <<: *nginx
    volumes: ["./database.conf:/etc/nginx/own.conf:ro", "orders:/data"]

volumes:
  orders:
