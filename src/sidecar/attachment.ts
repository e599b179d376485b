import contentDisposition from "content-disposition";

/** The `Content-Disposition` of a download. Browsers read raw Latin-1 in different ways, so the plain name is ASCII. */
export function attachment(name: string): string {
  return contentDisposition(name, { fallback: name.replace(/[^ -~]/gu, "_") });
}
