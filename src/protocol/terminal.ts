export interface Size {
  rows: number;
  cols: number;
}

export const DEFAULT_SIZE: Size = { rows: 24, cols: 120 };

/** A span of the screen that stands out, such as a selected menu item. Counted from 0. */
export interface Highlight {
  row: number;
  col: number;
  text: string;
}

export const PICTURE_FORMATS = ["png", "svg"] as const;
export type PictureFormat = (typeof PICTURE_FORMATS)[number];

export const RUNTIME_KINDS = ["local", "docker", "kubernetes"] as const;
export type RuntimeKind = (typeof RUNTIME_KINDS)[number];

/** The image that `Terminal.dockerfile` builds. */
export const DEFAULT_IMAGE = "automated-terminal";

export interface ImageBuild {
  tag: string;
  args?: Record<string, string>;
  network?: string;
}
