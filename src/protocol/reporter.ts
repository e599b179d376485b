/** The server's log. */
export interface Reporter {
  info(details: object, message: string): void;
  warn(details: object, message: string): void;
}
