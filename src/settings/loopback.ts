export function isLoopback(hostname: string): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(hostname);
}

/** Whether a host name or a URL stays on this machine. A query rules that out: Redis's can name other servers. */
export function isLocalAddress(address: string): boolean {
  if (!URL.canParse(address) || !address.includes("://")) return isLoopback(address);
  const { protocol, hostname, search } = new URL(address);
  return protocol === "unix:" || (isLoopback(hostname) && search === "");
}
