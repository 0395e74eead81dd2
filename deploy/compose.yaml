# docker compose run --rm pupca init    once: it creates the CA
# docker compose up --detach
# docker compose exec pupca pupca list
name: pupca

services:
  pupca:
    build: ..
    image: localhost/pupca:0.1.0
    environment:
      PUPCA_NAME: ${PUPCA_NAME:-puppet,localhost}
      PUPCA_AUTOSIGN: ${PUPCA_AUTOSIGN:-off}
    ports: ["8140:8140"]
    volumes: ["data:/data"]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

volumes:
  data:
