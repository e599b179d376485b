import { TagentError } from "../../protocol/errors.ts";
import { DEFAULT_IMAGE, type ImageBuild } from "../../protocol/terminal.ts";
import { packagePath } from "../../settings/package.ts";
import { type Engine, reasonOf, statusOf } from "./engine.ts";
import { followEvents, type Progress } from "./progress.ts";

const DOCKERFILE = "Terminal.dockerfile";

/** Builds and pulls under way, so that twenty first sessions share one. */
const underWay = new Map<string, { done: Promise<void>; listeners: Set<Progress> }>();

export async function hasImage(engine: Engine, image: string): Promise<boolean> {
  // The name becomes part of a URL.
  if (!/^\w[\w.:/@-]*$/.test(image) || image.includes("..")) {
    throw new TagentError("invalid_argument", `${JSON.stringify(image)} is no image name`, "Names are like debian:12.");
  }
  try {
    await engine.api.getImage(image).inspect();
    return true;
  } catch (error) {
    if (statusOf(error) === 404) return false;
    throw engine.failure(`look for the image ${image}`, error);
  }
}

/** Builds tagent's own image, or pulls any other, unless the engine has it. */
export async function ensureImage(engine: Engine, build: ImageBuild, progress: Progress): Promise<void> {
  if (await hasImage(engine, build.tag)) return;
  const key = `${engine.host} ${build.tag}`;
  let work = underWay.get(key);
  if (!work) {
    const listeners = new Set<Progress>([progress]);
    const tell: Progress = (text) => {
      for (const listener of listeners) listener(text);
    };
    const own = build.tag.replace(/:latest$/, "") === DEFAULT_IMAGE;
    const done = own ? buildImage(engine, build, tell) : pullImage(engine, build.tag, tell);
    work = { done: done.finally(() => underWay.delete(key)), listeners };
    underWay.set(key, work);
  }
  work.listeners.add(progress);
  await work.done;
}

export async function buildImage(
  engine: Engine,
  build: ImageBuild,
  progress: Progress,
  signal?: AbortSignal,
): Promise<void> {
  progress(`Building the image ${build.tag} from ${DOCKERFILE}\n`);
  try {
    const events = await engine.patientApi.buildImage(
      { context: packagePath("."), src: [DOCKERFILE] },
      {
        dockerfile: DOCKERFILE,
        t: build.tag,
        buildargs: build.args,
        networkmode: build.network,
        forcerm: true,
        abortSignal: signal,
      },
    );
    await followEvents(events, progress);
    signal?.throwIfAborted();
  } catch (error) {
    signal?.throwIfAborted();
    const hint = "`tagent image build --help` shows how to choose a base or build offline; --image uses another image.";
    throw new TagentError("image_unavailable", `Cannot build the image ${build.tag}: ${reasonOf(error)}`, hint);
  }
}

async function pullImage(engine: Engine, image: string, progress: Progress): Promise<void> {
  progress(`Pulling the image ${image}\n`);
  try {
    await followEvents(await engine.patientApi.pull(image), progress);
  } catch (error) {
    const hint = "Check its name. For a private registry, `docker pull` it first.";
    throw new TagentError("image_unavailable", `Cannot pull the image ${image}: ${reasonOf(error)}`, hint);
  }
}
