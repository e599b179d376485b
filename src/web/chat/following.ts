import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

/** How near the end a person must be for the view to follow what is added. */
const FOLLOW_WITHIN_PX = 40;

export interface Following<Box> {
  ref: RefObject<Box | null>;
  onScroll(): void;
  /** Goes back to the end. */
  follow(): void;
}

/** Keeps a scrolling box at its end as `content` grows, unless the person has scrolled up to read. */
export function useFollowing<Box extends HTMLElement>(content: unknown): Following<Box> {
  const ref = useRef<Box>(null);
  const position = useRef({ isFollowing: true, top: 0 });
  useLayoutEffect(() => {
    if (position.current.isFollowing) ref.current?.scrollTo({ top: ref.current.scrollHeight });
  }, [content]);
  return {
    ref,
    onScroll(): void {
      const { scrollHeight = 0, scrollTop: top = 0, clientHeight = 0 } = ref.current ?? {};
      const isAtEnd = scrollHeight - top - clientHeight < FOLLOW_WITHIN_PX;
      // Our own scroll event may arrive after more content was added. So only a move upwards ends the following.
      const { isFollowing, top: before } = position.current;
      position.current = { isFollowing: isAtEnd || (isFollowing && top >= before), top };
    },
    follow(): void {
      position.current.isFollowing = true;
    },
  };
}
