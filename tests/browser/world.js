// A sealed home folder, the executable running in it, and Chromium.

import { execFileSync, spawn } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { chromium, firefox } from "playwright-core";

const PROGRAM = process.env.MEMPALACE ?? join(import.meta.dirname, "../../target/release/mempalace");

export class World {
  constructor({ hasModel = true, home = realpathSync(mkdtempSync(join(tmpdir(), "mempalace-"))) } = {}) {
    const forDownloads = Object.entries(process.env).filter(([name]) => /^(HF_|SSL_CERT_)|_proxy$/i.test(name));
    const cache = process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache");
    const model = hasModel ? { ...Object.fromEntries(forDownloads), XDG_CACHE_HOME: cache } : { HF_HUB_OFFLINE: "1" };
    this.home = home;
    this.options = { cwd: home, env: { PATH: process.env.PATH, HOME: home, TZ: "UTC", ...model } };
    this.servers = [];
  }

  write(path, content) {
    mkdirSync(dirname(join(this.home, path)), { recursive: true });
    writeFileSync(join(this.home, path), content);
    return join(this.home, path);
  }

  run(args, input = "") {
    return execFileSync(PROGRAM, args, { ...this.options, input, encoding: "utf8", stdio: "pipe" });
  }

  json(...args) {
    return JSON.parse(this.run([...args, "--json"]));
  }

  /** Saves and mines a conversation of Claude Code's, and gives its path. */
  say(conversation) {
    const text = transcript({ home: this.home, project: "mill", start: "2026-02-03T09:00:00Z", ...conversation });
    const path = this.write(`.claude/projects/all/${JSON.parse(text.split("\n")[0]).sessionId}.jsonl`, text);
    this.run(["mine", path]);
    return path;
  }

  /** Makes a repository with a remote. */
  repository(folder, name = folder) {
    this.write(`${folder}/.git/HEAD`, "ref: refs/heads/main\n");
    this.write(`${folder}/.git/config`, `[remote "origin"]\n\turl = https://example.org/ines/${name}.git\n`);
    return join(this.home, folder);
  }

  /** Calls MCP tools, each a name and its arguments, in one server. */
  call(calls) {
    const request = ([name, args], id) => ({
      jsonrpc: "2.0",
      id,
      method: "tools/call",
      params: { name: `mempalace_${name}`, arguments: args },
    });
    const input = calls.map((call, id) => `${JSON.stringify(request(call, id))}\n`).join("");
    const replies = execFileSync(`${PROGRAM}-mcp`, [], { ...this.options, input, encoding: "utf8" });
    if (/"isError":true|"error":\{/.test(replies)) throw new Error(replies);
  }

  /** Starts `ui` or `serve`, and gives the page's address as it is printed. */
  start(...args) {
    const server = spawn(PROGRAM, [...args, "--port", "0"], { ...this.options, stdio: ["ignore", "pipe", "ignore"] });
    this.servers.push(server);
    return new Promise((resolve, reject) => {
      server.stdout.on("data", (text) => resolve(/http\S+\/ui\/\S*/.exec(text)?.[0]));
      server.on("exit", (status) => reject(new Error(`${args} ended with ${status}`)));
    });
  }

  stop() {
    this.servers.splice(0).forEach((server) => server.kill("SIGKILL"));
  }

  remove() {
    this.stop();
    rmSync(this.home, { recursive: true, maxRetries: 5 });
  }
}

/** Starts Chromium, or the Firefox that `FIREFOX` names. Playwright 1.65 needs a command that Firefox 153 lacks. */
export function launch() {
  if (process.env.FIREFOX) return firefox.launch({ channel: "moz-firefox", executablePath: process.env.FIREFOX });
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  const quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];
  return chromium.launch({ executablePath, args: [...quiet, "--disable-gpu"] });
}

let messages = 0;

/** A Claude Code transcript. A turn is a role and its content, and they come a minute apart. */
export function transcript({ home = "/home/ines", project, branch = "main", title, start, turns }) {
  const uuid = () => `00000000-0000-4000-8000-${String(++messages).padStart(12, "0")}`;
  const sessionId = uuid();
  const lines = turns.map(([role, content], minute) => ({
    type: role,
    uuid: uuid(),
    sessionId,
    timestamp: new Date(new Date(start).getTime() + minute * 60_000).toISOString(),
    cwd: `${home}/${project}`,
    gitBranch: branch,
    message: { role, content },
  }));
  const naming = title ? [{ type: "custom-title", customTitle: title, sessionId }] : [];
  return [...lines, ...naming].map((line) => `${JSON.stringify(line)}\n`).join("");
}

/** A conversation whose turns differ in height, and each say which they are. */
export function longTranscript(length) {
  const turns = Array.from({ length }, (_, at) => {
    const words = `Entry number${at} of the log. ${"The gauge was read and **noted** again. ".repeat((at * 7) % 13)}`;
    return at % 2 ? ["assistant", words + (at % 5 ? "" : "\n\n```py\nlevel = read(gauge)\n```")] : ["user", words];
  });
  return transcript({ project: "gauges", title: "The long log", start: "2026-01-05T08:00:00Z", turns });
}
