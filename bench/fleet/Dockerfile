# One image that stands in for the public node and redis images, made of this machine's own programs.
FROM swetrial-bench-base
RUN apt-get update && apt-get install -y --no-install-recommends redis-server && install -d -o redis /data
COPY node /usr/local/bin/
COPY npm /usr/local/lib/npm
RUN ln -s ../lib/npm/bin/npm-cli.js /usr/local/bin/npm
