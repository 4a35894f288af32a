// Two lakes that get the same work: the subject, which Ashcan also works on, and its untouched twin.
import type { Gap } from "@ashcan/catalog";
import type { Lake } from "./lake.ts";

/** The subject does not behave as its twin does. */
export class Difference extends Error {}

/** The twin fails or contradicts itself, so it cannot judge. */
export class TwinFault extends Error {}

export type Side = "twin" | "subject";

/** The snapshots at which both lakes hold the same. They can differ, since upkeep commits only if it finds work. */
export type Moment = Readonly<Record<Side, number>>;

/** What DuckDB says of a statement that is wrong. Other errors are faults. */
const REFUSAL = /^(Binder|Catalog|Constraint|Not implemented) Error/;

export class Pair {
  readonly twin: Lake;
  readonly subject: Lake;
  /** Those that both lakes must still answer for, oldest first. */
  moments: Moment[] = [{ twin: 0, subject: 0 }];
  /** Those at which only one lake committed. The other's snapshot shows the changes of an earlier moment. */
  readonly oneSided = new Set<Moment>();
  /** The twin's oldest snapshot. */
  expiredBefore = 0;
  /** Where the subject says that a targeted excision left history incomplete. */
  gaps: Gap[] = [];
  /** The subject has no changes to show for this snapshot of its own, or earlier ones. */
  changesAfter = -1;
  /** The ids of the rows that an erasure may have taken, each with the subject's snapshot at the time. */
  readonly erased = new Map<number, number>();
  /** Where false, row ids need only be distinct. */
  sameRowIds = true;
  /** What the twin answered to questions about the past, which saves asking again. */
  readonly answers = new Map<string, unknown>();
  readonly log: string[] = [];
  readonly counts = {
    statements: 0,
    refused: 0,
    removals: 0,
    rows_removed: 0,
    commits: 0,
    exports: 0,
    replacements: 0,
    reads: 0,
  };

  constructor(twin: Lake, subject: Lake) {
    this.twin = twin;
    this.subject = subject;
  }

  get now(): Moment {
    return this.moments.at(-1) as Moment;
  }

  /** Runs a statement on both. One that both refuse is passed over. */
  async run(sqlFor: (side: Side) => string): Promise<void> {
    this.log.push(`${sqlFor("subject")};`);
    this.counts.statements++;
    const twin = await this.twin.attempt(sqlFor("twin"));
    if (twin !== undefined && !REFUSAL.test(twin)) throw new TwinFault(twin);
    const subject = await this.subject.attempt(sqlFor("subject"));
    if (subject === undefined && twin !== undefined) throw new TwinFault(`Only the twin refused: ${twin}`);
    if (subject !== undefined && subject.split(":")[0] !== twin?.split(":")[0]) throw new Difference(subject);
    if (twin === undefined) return this.noteSnapshots();
    this.counts.refused++;
    this.log.push(`-- refused on both: ${twin.split("\n")[0]}`);
  }

  async noteSnapshots(): Promise<void> {
    const twin = await this.twin.newest().catch((error) => Promise.reject(new TwinFault(error.message)));
    const subject = await this.subject.newest();
    while (this.now.twin < twin || this.now.subject < subject) {
      const both = this.now.twin < twin && this.now.subject < subject;
      this.moments.push({ twin: Math.min(this.now.twin + 1, twin), subject: Math.min(this.now.subject + 1, subject) });
      if (!both) this.oneSided.add(this.now);
      this.log.push(
        `-- snapshot ${this.now.subject}${this.now.twin === this.now.subject ? "" : ` (twin ${this.now.twin})`}`,
      );
    }
  }

  momentAt(fraction: number): Moment {
    return this.moments[Math.floor(fraction * this.moments.length)];
  }

  forgetBefore(oldest: Moment): void {
    this.moments = this.moments.filter(({ twin, subject }) => twin >= oldest.twin && subject >= oldest.subject);
  }

  /** DuckLake's own expiry, on both. It keeps former names and dropped columns, for Ashcan to remove. */
  async expire(oldest: Moment): Promise<void> {
    if (oldest.twin === 0 || oldest.subject === 0) return;
    this.forgetBefore(oldest);
    this.expiredBefore = oldest.twin;
    await this.run((side) => `CALL ducklake_expire_snapshots('lake', versions => range(${oldest[side]})::UBIGINT[])`);
  }

  async detach(): Promise<void> {
    await this.twin.detach();
    await this.subject.detach();
  }
}
