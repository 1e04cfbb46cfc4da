/** A failure that the host or a kernel reported. `code` is one of agentkernel's stable codes. */
export class AgentError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export const UNREACHABLE = 'HOST_UNREACHABLE';

export function hasCode(error: unknown, code: string): boolean {
  return error instanceof AgentError && error.code === code;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
