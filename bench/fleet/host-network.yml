# A private engine has no default bridge, so the build reaches package registries through the host's network.
services:
  worker:
    build:
      network: host
