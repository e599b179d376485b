import type { Command } from "commander";
import { withoutOwnKeys } from "../../settings/environment.ts";
import { type Context, type JsonFlag, print, verb } from "../context.ts";
import { assignments } from "../flags.ts";

interface BuildFlags extends JsonFlag {
  tag?: string;
  buildArg?: Record<string, string>;
  network?: string;
}

export function imageVerbs(program: Command, context: Context): void {
  const image = program.command("image").description("Manage the image that containers start from");
  verb(image, "build", "Build Terminal.dockerfile", [
    "tagent image build",
    "tagent image build --build-arg BASE_IMAGE=alpine:latest --build-arg OH_MY_ZSH=false",
  ])
    .option("-t, --tag <tag>", "the image's name (default: automated-terminal)")
    .option(
      "--build-arg <KEY=VALUE>",
      "BASE_IMAGE, OH_MY_ZSH, ZSH_THEME, SOLARIZED_THEME, GIT_USER_NAME, GIT_USER_EMAIL",
      assignments,
    )
    .option("--network <name>", "the network of the build's steps")
    .action(async (flags: BuildFlags) => {
      const { settings, env, sidecar } = await context.local();
      const { args, network } = settings.build;
      const build = { tag: flags.tag, args: { ...args, ...flags.buildArg }, network: flags.network ?? network };
      const caller_env = sidecar.isRemote ? undefined : withoutOwnKeys(env);
      const reply = await context.call("image/build", { ...build, caller_env }, { progress: context.err });
      await print(context, flags, reply, reply.tag);
    });
}
