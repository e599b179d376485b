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

interface KindOfPlace {
  /** For help and the page. It completes "Run in". */
  place: string;
  /** Such a place has files and processes of its own, which go when it goes. */
  isConfined: boolean;
  /** One server can take such places over from another, as replicas do. */
  canChangeOwner: boolean;
}

/** The kinds of place that a caller can choose. The API's values, the settings, the flags and the page follow from this. */
export const RUNTIMES = {
  local: { place: "the server's machine", isConfined: false, canChangeOwner: false },
  docker: { place: "a new Docker container", isConfined: true, canChangeOwner: false },
  kubernetes: { place: "a new Kubernetes pod", isConfined: true, canChangeOwner: true },
} satisfies Record<string, KindOfPlace>;

export type RuntimeKind = keyof typeof RUNTIMES;
export const RUNTIME_KINDS = Object.keys(RUNTIMES) as readonly RuntimeKind[];

/** The image that `Terminal.dockerfile` builds. */
export const DEFAULT_IMAGE = "automated-terminal";

export interface ImageBuild {
  tag: string;
  args?: Record<string, string>;
  network?: string;
}

export const COLOUR_NAMES = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"] as const;
export const ATTRIBUTES = ["bold", "dim", "italic", "underline", "strike", "overline", "inverse"] as const;

/**
 * A cell's style as the program set it, regardless of any theme. A colour is a name such as `red` or `bright-red`, an
 * index from 16 to 255, or `#rrggbb`. The default colour is left out, and so is an attribute that is off.
 */
export interface CellStyle extends Partial<Record<(typeof ATTRIBUTES)[number], boolean>> {
  fg?: string | number;
  bg?: string | number;
}

/** A run of cells in one style. `width` counts cells, and a wide character takes two. */
export interface StyledSpan extends Highlight, CellStyle {
  width: number;
}
