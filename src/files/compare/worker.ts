import { parentPort, workerData } from "node:worker_threads";
import { hunksOf } from "./hunks.ts";

parentPort?.postMessage(hunksOf(workerData));
