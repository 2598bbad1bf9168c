/** The variables through which a client finds a server. */
export type Environment = Readonly<Record<string, string>>;

/** A program to run, with its arguments and settings. */
export interface Command {
  readonly program: string;
  readonly args: readonly string[];
  readonly env?: Environment;
  readonly uid?: number;
}

/** How to run one server, in a container or as a local process. */
export interface Emulator {
  readonly title: string;
  /** Printed by the server once it takes requests. One that chooses its own port gives that in the group `port`. */
  readonly ready: RegExp;
  readonly container: {
    readonly image: string;
    readonly port: number;
    readonly command?: readonly string[];
    readonly env?: Environment;
    /** How often the image prints `ready`, if more than once. */
    readonly readyCount?: number;
    /** Further settings, for a server that tells its clients where to reach it. */
    advertise?(hostPort: number): Environment;
  };
  /** What to install to run it without Docker, if that is missing. */
  lacks(): string | undefined;
  /** Prepares an empty `folder` for its data, and gives the command that serves it on 127.0.0.1. */
  command(port: number, folder: string): Promise<Command>;
  /** Makes what users expect to find in a running server, and says how to reach it. */
  connect(host: string, port: number): Promise<Environment>;
}

export interface RunningEmulator {
  readonly env: Environment;
  stop(): Promise<void>;
}
