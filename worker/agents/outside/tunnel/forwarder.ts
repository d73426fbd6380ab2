import { createServer } from "node:net";
import { Multiplexer } from "./multiplex.ts";

// This program runs in the task's container, which has no network. It listens on the container's loopback, and
// carries each connection to the worker over its standard input and output.

// An agent that runs `pkill node` should not cut its own line.
process.title = "swetrial-relay";

const worker = new Multiplexer(process.stdout);
process.stdin.on("data", (chunk: Buffer) => worker.receive(chunk)).on("end", () => process.exit());

createServer({ noDelay: true }, (socket) => {
  const connection = worker.connect();
  socket.pipe(connection).pipe(socket);
  socket.on("error", () => {}).on("close", () => connection.destroy());
  connection.on("error", () => socket.destroy());
})
  // The worker takes the first bytes that it receives as the sign that the port is open.
  .listen(Number(process.argv[2]), "127.0.0.1", () => worker.connect().end());
