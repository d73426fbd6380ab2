import { connect } from "node:http2";
import { createServer } from "node:net";
import { Duplex } from "node:stream";

// This file runs alone in the task's container, which has no network. It listens on the container's loopback, and
// carries each connection to the worker as one HTTP/2 stream on its standard input and output.

const WINDOW_BYTES = 1024 * 1024;

// An agent that runs `pkill node` should not cut its own line.
process.title = "swetrial-relay";

const server = createServer({ noDelay: true }).listen(Number(process.argv[2]), "127.0.0.1", () => {
  // The worker takes the first bytes that it receives as the sign that the port is open.
  const worker = connect("http://worker", {
    createConnection: () => Duplex.from({ readable: process.stdin, writable: process.stdout }),
    settings: { initialWindowSize: WINDOW_BYTES },
  });
  worker.on("connect", () => worker.setLocalWindowSize(16 * WINDOW_BYTES));
  worker.on("error", () => process.exit(1)).on("close", () => process.exit());
  server.on("connection", (socket) => {
    const stream = worker.request({ ":method": "CONNECT", ":authority": "relay" });
    socket.pipe(stream).pipe(socket);
    socket.on("error", () => {}).on("close", () => stream.destroy());
    stream.on("error", () => {}).on("close", () => socket.end());
  });
});
