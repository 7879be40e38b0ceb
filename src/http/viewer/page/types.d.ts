// What the API answers, and what the page's modules pass each other. Only the type checker reads this file.

type Tree = string | { tag: string; children: Tree[]; href?: string; level?: number; start?: number };
type Tally = { name: string; count: number };
type Values = Record<string, string | number | null | undefined>;

interface Source {
  path: string;
  relative: string | null;
  host: string | null;
  title: string | null;
  branch: string | null;
  missing: boolean;
}

interface Drawer {
  id: string;
  short_id: string;
  kind: string;
  wing: string;
  room: string;
  text: string;
  speaker: string | null;
  origin: string | null;
  member: string | null;
  said_at: string;
  source: Source | null;
  place: Record<string, number | string> | null;
  heading: string | null;
  citation: string | null;
  replaced_by: string | null;
}

interface Shown extends Drawer {
  who: string | null;
  topic: string | null;
  task_status: string | null;
  cut_before: boolean;
  cut_after: boolean;
  tree: Tree[];
  /** The first prompt of its conversation, if that has no title. */
  opening: string | null;
  /** Whether a table, a list or a code block runs over its start, and over its end. */
  continued: boolean;
  continuing: boolean;
  set_aside: boolean;
  /** Whether it is a tool call that holds a plan. */
  plan: boolean;
}

interface Hit extends Shown {
  passage_start?: number;
  partner?: Shown | null;
  earlier_than?: string | null;
  repeats?: number;
}

interface Fact {
  id: string;
  subject: string;
  predicate: string;
  object: string;
  valid_from: string | null;
  valid_to: string | null;
  tense: string;
  source_drawer_id: string | null;
}

interface FactAbout extends Fact {
  outgoing: boolean;
  holds: boolean;
}

interface Conversation {
  key: string;
  source: Source;
  wing: string;
  room: string;
  opening: string | null;
  last_said_at: string;
  turns: number;
}

interface Task {
  id: string;
  goal: string;
  text: string;
  wing: string;
  owner: string | null;
  from_agent: string;
  to_agent: string | null;
  branch: string | null;
  updated_at: string;
  remark: string | null;
}

interface Commit {
  hash: string | null;
  subject: string;
  id: string | null;
  made_in: string | null;
}

/** A conversation in the log. */
interface Logged {
  key: string;
  wing: string;
  title: string;
  branch: string | null;
  source: Source;
  began_at: string;
  ended_at: string;
  last_words: string | null;
  ending: string;
  unfinished: boolean;
  files: string[];
  commits: Commit[];
  resume: string | null;
}

/** Consecutive turns that are shown as one line. */
interface Work {
  offset: number;
  count: number;
  tools: Tally[];
}

interface Exchange {
  steps: (Work | { offset: number; turn: Shown })[];
  files: string[];
  commits: Commit[];
}

interface Lesson {
  id: string;
  state: string;
  text: string;
  wing: string;
  everywhere: boolean;
  actions: string[];
  paths: string[];
  reason: string;
  evidence: { id: string; quote: string; said_at: string }[];
}

interface Checkout {
  path: string;
  remote: string | null;
  present: boolean;
}

interface Project {
  wing: string;
  drawers: number;
  checkouts: Checkout[];
  opted_out: boolean;
  belongs_in: string | null;
}

type WingChange = { wing: string; into: string } | { wing: string; name: string };

interface Finding {
  subject: string;
  level: string;
  text: string;
}

interface Recall {
  at: string;
  host: string;
  session: string;
  key: string | null;
  title: string | null;
  occasion: string;
  tokens: number;
  quoted: { why: string; drawer: Shown | null }[];
}

interface Secret {
  id: string;
  kind: string;
  start: string;
  total: number;
  drawers: Shown[];
  facts: Fact[];
}

type Target = { ids: string[] } | { key: string } | { wing: string } | { text: string } | { secret: string };

/** By route. */
interface Answers {
  status: {
    drawers: number;
    wings: Record<string, Record<string, number>>;
    model: string;
    vectors: number;
    waiting_for_vectors: number;
    next_model: { name: string; waiting: number } | null;
    path: string;
    read_only: boolean;
    importing: boolean;
    speakers: Tally[];
    diarists: Tally[];
    last_saves: { host: string; at: string; turns: number }[];
  };
  activity: { days: Record<string, number> };
  search: {
    results: Hit[];
    facts: Fact[];
    completed: string | null;
    words: string;
    weak: boolean;
    unknown_words: string[];
    corrections: Record<string, string>;
    caveats: string[];
  };
  drawers: { total: number; drawers: Shown[] };
  drawer: Shown;
  source: {
    key: string | null;
    source: Source | null;
    total: number;
    offset: number;
    at: number | null;
    drawers: Shown[];
  };
  conversations: { total: number; conversations: Conversation[] };
  exchanges: {
    key: string | null;
    about: Logged | null;
    total: number;
    turns: number;
    offset: number;
    at: number | null;
    at_id: string | null;
    exchanges: Exchange[];
  };
  log: { total: number; conversations: Logged[] };
  why: { path: string; former_paths: string[]; total: number; exchanges: Hit[]; commits: Commit[] };
  lessons: { lessons: Lesson[] };
  lesson: { lesson: Lesson };
  brief: { text: string | null; tokens: number; budget: number };
  projects: { projects: Project[]; manages: boolean };
  wings: {
    wings: { wing: string; drawers: number }[];
    into: string;
    drawers_there: number;
    moved: number;
    tokens_losing: string[];
    tokens_gaining: string[];
  };
  saving: { saves: boolean };
  entities: { entities: Tally[] };
  facts: { entity: string; facts: FactAbout[]; candidates: string[] };
  tasks: { statuses: { status: string; total: number; tasks: Task[] }[] };
  recalled: { recalled: Recall[] };
  secrets: { secrets: Secret[] };
  forget: {
    drawers: number;
    sample: Shown[];
    other_rows: Record<string, number>;
    titles: number;
    other_versions: number;
    shared_turns: number;
    inside_words: number;
    scrubbed_files: string[];
    instruction_files: string[];
    deleted_files: string[];
    originals: string[];
    foreign_files: string[];
    citing_facts: number;
  };
  doctor: { findings: Finding[] };
  add: { drawer: Drawer; new: boolean };
  edit: { drawer: Drawer };
  replace: { drawer: Drawer };
}

/** Where the visitor was in one step of the browser's history. */
interface Place {
  scroll?: number;
  /** The first entry that was on the screen, and how far down. */
  anchor?: { name: string | null; top: number };
  /** The entry or turn that had the focus. */
  stop?: string | null;
  /** How many entries of a list had been fetched. */
  shown?: number;
  /** The first row of the reader that was on the screen, and how far down. */
  row?: { index: number; top: number };
  /** The turns that each unfolded line of work showed, by its offset. */
  unfolded: Map<number, { from: number; to: number }>;
}

/** One showing of a view. */
interface Visit {
  parameters: URLSearchParams;
  status: Answers["status"];
  /** Aborted when the visitor leaves. */
  signal: AbortSignal;
  place: Place;
}

interface View {
  title: string;
  content: Child;
  /** Called once the content is in the document. */
  shown?: () => void;
  /** Records the place of a view that scrolls by itself. */
  leaving?: () => void;
  /** Follows a change of parameters in place, so that the control in use keeps its focus. */
  update?: (parameters: URLSearchParams, place: Place) => void;
}

type Child = Node | string | null | undefined | false | Child[];
type Attributes = Record<string, string | number | boolean | null | undefined | ((event: Event) => void)>;
