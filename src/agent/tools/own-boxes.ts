import type { BoxInfo } from "../../protocol/box-operations.ts";
import { TagentError } from "../../protocol/errors.ts";
import type { Call, CallOptions, Reply } from "../../protocol/operations.ts";
import type { SessionInfo } from "../../protocol/replies.ts";
import { SerialQueue } from "../../protocol/serial-queue.ts";

/** Where a confined client gets its boxes. */
export interface BoxSource {
  /**
   * An existing box, which the operator has given to the client. The client then gets no other. Its time of creation tells
   * it from an earlier or a later box of the same name.
   */
  given?: Pick<BoxInfo, "name" | "created_at">;
  /** The image of a box that names none, if that is known. */
  image?: string;
  /** Whether the client's main box is made with a copy of a directory. */
  copies?: boolean;
  /** Makes a box and returns its name. With no `image`, it is the client's main box. */
  create(image: string | undefined, options: CallOptions): Promise<string>;
}

/** The boxes of one confined client: its main one, and one for each other image that it asks for. */
export class OwnBoxes {
  readonly #call: Call;
  readonly #source: BoxSource;
  readonly #tell: (notice: string) => void;
  /** The boxes that the client has used. The main box has no image as its key. */
  readonly #byImage = new Map<string | undefined, string>();
  /** Boxes are made one at a time, or concurrent calls would each make one. */
  readonly #creations = new SerialQueue();
  readonly #leaving = new AbortController();

  /** `tell` gets what the model has to be told with its next result. */
  constructor(call: Call, source: BoxSource, tell: (notice: string) => void) {
    this.#call = call;
    this.#source = source;
    this.#tell = tell;
  }

  /** The main box, once the client has one. */
  get main(): string | undefined {
    return this.#source.given?.name ?? this.#byImage.get(undefined);
  }

  contains({ box, started_at }: SessionInfo): boolean {
    const { given } = this.#source;
    if (given) return box === given.name && started_at >= given.created_at;
    return box !== undefined && [...this.#byImage.values()].includes(box);
  }

  async describe(name = this.main): Promise<BoxInfo | undefined> {
    return name === undefined ? undefined : (await this.#call("box/list", {})).boxes.find((box) => box.name === name);
  }

  /** Does `work` in the box that has this image, or else in the main one. The box is made on first need. */
  async use<Result>(
    image: string | undefined,
    options: CallOptions,
    work: (box: string) => Promise<Result>,
  ): Promise<Result> {
    const key = (await this.#fitsMain(image)) ? undefined : image;
    const box =
      this.#byImage.get(key) ?? (await this.#creations.run(() => this.#provide(key, options), options.signal));
    try {
      return await work(box);
    } catch (error) {
      if (!(await this.#isGone(box, error))) throw error;
      if (this.#byImage.get(key) === box) this.#byImage.delete(key);
      throw this.#removed(box);
    }
  }

  /** Starts the main box if it has been stopped, and says whether it had. Throws only if it has been removed. */
  async wake({ signal }: CallOptions): Promise<boolean> {
    const { given } = this.#source;
    if (this.main === undefined) return false;
    try {
      const start = (box: string): Promise<Reply<"box/start">> =>
        this.#call("box/start", { box, if_unused: true }, { signal });
      const { notice, created_at } = await this.use(undefined, { signal }, start);
      if (given && given.created_at !== created_at) {
        this.#byImage.clear();
        throw this.#removed(given.name);
      }
      if (notice) this.#tell(notice);
      return notice !== undefined;
    } catch (error) {
      // Some tools work in a box that cannot start, such as a restore. The others meet the same error themselves.
      if (error instanceof TagentError && error.code !== "box_not_found") return false;
      throw error;
    }
  }

  /** Stops the boxes that the client has used, but none in which someone else is at work. Their files stay. */
  async stop(): Promise<void> {
    this.#leaving.abort();
    await this.#creations.run(async () => {});
    await Promise.allSettled(
      [...this.#byImage.values()].map((box) => this.#call("box/stop", { box, if_unused: true })),
    );
  }

  /** A cancelled call does not cancel this. Otherwise a copy that takes longer than the client waits would never end. */
  async #provide(image: string | undefined, { progress }: CallOptions): Promise<string> {
    const { given, copies } = this.#source;
    const known = this.#byImage.get(image);
    if (known !== undefined) return known;
    if (given !== undefined && image !== undefined) {
      // A new box would have none of the given box's restrictions, such as its lack of a network.
      throw new TagentError("forbidden", `You are confined to the box ${given.name}`, "Leave out `image`.");
    }
    const box = given?.name ?? (await this.#source.create(image, { progress, signal: this.#leaving.signal }));
    this.#byImage.set(image, box);
    if (given === undefined) this.#tell(describeNew(box, image, copies));
    return box;
  }

  async #fitsMain(image: string | undefined): Promise<boolean> {
    if (image === undefined || image === this.#source.image) return true;
    if (this.main === undefined || this.#byImage.has(image)) return false;
    return (await this.describe())?.image === image;
  }

  /** Whether `error` comes of the box having been removed, or its container with no checkpoint to bring it back. */
  async #isGone(box: string, error: unknown): Promise<boolean> {
    const code = error instanceof TagentError && error.code;
    if (code !== "container_failed") return code === "box_not_found";
    const found = await this.describe(box);
    return found?.state === "lost" && found.checkpoints.length === 0;
  }

  #removed(box: string): TagentError {
    const { given, copies } = this.#source;
    const why = "Someone has removed it, or it was idle with nothing written in it.";
    const next = `The next call gets a new box, with ${copies ? "a new copy and " : ""}none of your work.`;
    const message = `Your box ${box} has been removed, so its files and its processes are gone`;
    return new TagentError(
      "box_not_found",
      message,
      `Nothing was done. ${given ? "Tell the user." : `${why} ${next}`}`,
    );
  }
}

function describeNew(box: string, image: string | undefined, copies: boolean | undefined): string {
  if (image !== undefined) return `This is another box, ${box}, whose files only its own terminals reach`;
  if (!copies) return `You work in the new box ${box}`;
  return `You work on a copy, in the new box ${box}. The user takes your changes with: tagent box apply ${box}`;
}
