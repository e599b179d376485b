import { parentPort, workerData } from "node:worker_threads";
import { decide } from "./decide.ts";
import type { PolicyQuery } from "./off-thread.ts";

const { command, rules }: PolicyQuery = workerData;
parentPort?.postMessage(decide(command, rules));
