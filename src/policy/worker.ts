import { parentPort, workerData } from "node:worker_threads";
import { decide } from "./decide.ts";
import type { Question } from "./off-thread.ts";

const { command, rules }: Question = workerData;
parentPort?.postMessage(decide(command, rules));
