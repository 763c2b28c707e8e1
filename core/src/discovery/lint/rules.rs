//! Every rule, with its severity and the reason for it. Names are a promise: scripts select by them.

use serde::Serialize;

use super::Severity::{self, Error, Info, Warning};
use super::Test::{self, InstructionFile, Page, Program, Server, Tool};
use super::{instructions, names, pages, schemas, wording};

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Rule {
    #[serde(rename = "rule")]
    pub name: &'static str,
    pub severity: Severity,
    /// What the rule finds.
    pub summary: &'static str,
    /// What the rule's source says, and why that makes this a fault.
    pub why: &'static str,
    pub source: Source,
    #[serde(skip)]
    pub(super) test: Test,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Source {
    Document { title: &'static str, address: &'static str, read: &'static str },
    Observation { harnesses: &'static str },
}

const fn document(title: &'static str, address: &'static str) -> Source {
    Source::Document { title, address, read: "2026-12-25" }
}

const fn seen_in(harnesses: &'static str) -> Source {
    Source::Observation { harnesses }
}

const MCP_TOOLS: Source = document(
    "MCP specification 2025-11-25, Tools",
    "https://github.com/modelcontextprotocol/modelcontextprotocol/blob/main/docs/specification/2025-11-25/server/tools.mdx",
);
const MCP_SCHEMA: Source = document(
    "MCP schema 2025-06-18, Tool and ToolAnnotations",
    "https://github.com/modelcontextprotocol/modelcontextprotocol/blob/main/schema/2025-06-18/schema.ts",
);
const METADATA: Source = document(
    "OpenAI, Optimize Metadata",
    "https://developers.openai.com/plugins/guides/optimize-metadata",
);
const FAIR_PLAY: Source = document(
    "OpenAI, App submission guidelines, Fair play",
    "https://developers.openai.com/apps-sdk/app-developer-guidelines",
);
const DEFINING: Source = document(
    "Anthropic, Define tools",
    "https://platform.claude.com/docs/en/agents-and-tools/tool-use/define-tools",
);
const TOOL_SEARCH: Source = document(
    "Anthropic, Agent SDK, Tool search (in German)",
    "https://code.claude.com/docs/de/agent-sdk/tool-search",
);
const SKILLS: Source = Source::Document {
    title: "Agent Skills specification",
    address: "https://agentskills.io/specification",
    read: "2026-12-29",
};

pub static RULES: [Rule; 33] = [
    Rule {
        name: "no-tools",
        severity: Error,
        summary: "The server lists no tools, or a tool has no name",
        why: "A tool is known and called by its name alone.",
        source: MCP_TOOLS,
        test: Server(names::missing),
    },
    Rule {
        name: "no-description",
        severity: Error,
        summary: "A tool has no description",
        why: "Anthropic ranks the description above all else that decides how well a tool is used. Without one, a search has only the name to match.",
        source: DEFINING,
        test: Tool(wording::no_description),
    },
    Rule {
        name: "duplicate-name",
        severity: Error,
        summary: "Two tools have the same name",
        why: "The protocol asks for names that are unique within a server. A call can reach only one of the two.",
        source: MCP_TOOLS,
        test: Server(names::duplicate),
    },
    Rule {
        name: "merged-name",
        severity: Error,
        summary: "Two names differ only in marks that a harness replaces",
        why: "Claude Code turns each character but letters, digits, `_` and `-` into `_`, and Codex does so with `-` too. One tool is then lost, or both get a hash in their names.",
        source: seen_in("Claude Code 2.1.358, Codex 0.169.0"),
        test: Server(names::merged),
    },
    Rule {
        name: "conflicting-hints",
        severity: Error,
        summary: "A tool is marked both read-only and destructive",
        why: "`destructiveHint` has a meaning only for a tool that is not read-only. A client that trusts the first hint runs the tool unasked.",
        source: MCP_SCHEMA,
        test: Tool(schemas::conflicting_hints),
    },
    Rule {
        name: "invalid-schema",
        severity: Error,
        summary: "The input schema is missing, is not valid JSON Schema, or is not of an object",
        why: "The protocol requires a valid schema of an object, in draft 2020-12 unless `$schema` names another.",
        source: MCP_TOOLS,
        test: Tool(schemas::invalid),
    },
    Rule {
        name: "dropped-name",
        severity: Warning,
        summary: "A harness drops the tool because of its name or the server's",
        why: "Grok Build drops a tool with a dot in its name, and all the tools of a server with one. Claude Code drops a tool whose name, with its prefix, is over 128 characters.",
        source: seen_in("Grok Build 1.0.41, Claude Code 2.1.358"),
        test: Server(names::dropped),
    },
    Rule {
        name: "dropped-parameter",
        severity: Warning,
        summary: "A harness drops the tool because of a parameter's name",
        why: "Claude Code leaves out, in silence, a tool with a parameter whose name has over 64 characters, or any but letters, digits, `_`, `.` and `-`.",
        source: seen_in("Claude Code 2.1.358"),
        test: Tool(schemas::refused_parameter),
    },
    Rule {
        name: "refused-schema",
        severity: Warning,
        summary: "The input schema is valid, and has something that providers refuse",
        why: "A provider answers 400 to a whole request if one tool's schema has a choice at its top, a pattern that looks ahead or behind, or an array with no `items`. Older versions of Claude Code drop a tool with `anyOf` at the top.",
        source: Source::Document {
            title: "Vercel AI SDK, pull request 21037, on what OpenAI's API refuses",
            address: "https://github.com/vercel/ai/pull/21037",
            read: "2026-12-29",
        },
        test: Tool(schemas::refused),
    },
    Rule {
        name: "cut-name",
        severity: Warning,
        summary: "With its prefix, a name is over 64 characters",
        why: "Several harnesses cut such a name, and put dots or a hash in place of the words that tell it from others.",
        source: seen_in("Gemini CLI 0.72.0, pi 1.10.0, Cline 3.0.76"),
        test: Tool(names::cut),
    },
    Rule {
        name: "too-many-tools",
        severity: Warning,
        summary: "The server has over 50 tools",
        why: "Anthropic puts the point where models begin to choose worse at 30 to 50 tools loaded at once. Harnesses with no tool search load them all.",
        source: TOOL_SEARCH,
        test: Server(names::too_many),
    },
    Rule {
        name: "generic-name",
        severity: Warning,
        summary: "A name says nothing of what the tool acts on",
        why: "OpenAI advises a name made of both the subject and the action. `search` or `run` alone fits every server's tools, and the harness's own.",
        source: METADATA,
        test: Tool(names::generic),
    },
    Rule {
        name: "no-hints",
        severity: Warning,
        summary: "Neither `readOnlyHint` nor `destructiveHint` is set",
        why: "Unset, they mean that the tool writes and may destroy, so clients ask the user first or refuse the call.",
        source: MCP_SCHEMA,
        test: Tool(schemas::no_hints),
    },
    Rule {
        name: "short-description",
        severity: Warning,
        summary: "A description has under 6 words, or under 10 that add nothing to the name",
        why: "Anthropic advises three or four sentences at least, on what the tool does, when to use it and what its limits are. This rule finds only those that fall far short.",
        source: DEFINING,
        test: Tool(wording::short),
    },
    Rule {
        name: "undocumented-parameter",
        severity: Warning,
        summary: "A parameter has no description or allowed values, and the tool's description does not mention it",
        why: "OpenAI advises a description for every argument, and a list of values where only some are allowed.",
        source: METADATA,
        test: Tool(schemas::undocumented),
    },
    Rule {
        name: "no-instructions",
        severity: Warning,
        summary: "The server has no instructions",
        why: "Where tools must be searched for, the instructions are all that the model knows of a server beside names. Codex shows not even the tools' names.",
        source: seen_in("Claude Code 2.1.358, Codex 0.169.0"),
        test: Server(wording::no_instructions),
    },
    Rule {
        name: "cut-text",
        severity: Warning,
        summary: "The instructions, their first line or a description run past a harness's cut",
        why: "Codex shows only the first line of the instructions, up to 250 characters. Claude Code cuts instructions, and searches descriptions, at 4,096 characters, and 2.1.294 at 2,048.",
        source: seen_in("Codex 0.169.0, Claude Code 2.1.358 and 2.1.294"),
        test: Server(wording::cut),
    },
    Rule {
        name: "opening-line",
        severity: Warning,
        summary: "The instructions or a description open with white space, a bare heading or boilerplate",
        why: "The first line is often all that is shown: Codex lists a server by that of its instructions, and OpenCode 2 a tool by 120 characters of its description's.",
        source: seen_in("Codex 0.169.0, OpenCode 2.2.5"),
        test: Server(wording::opening),
    },
    Rule {
        name: "similar-tools",
        severity: Warning,
        summary: "Two tools are described in nearly the same words",
        why: "Anthropic advises that related operations be merged into fewer tools, and that each description say when that tool is the one to use.",
        source: DEFINING,
        test: Server(wording::similar),
    },
    Rule {
        name: "steering",
        severity: Warning,
        summary: "Text steers the model away from other servers' tools, or the harness's own",
        why: "OpenAI's directory refuses any text for the model that interferes with its choice of other apps' tools. Pointing to one of your own tools is fine.",
        source: FAIR_PLAY,
        test: Server(wording::steering),
    },
    Rule {
        name: "unsearchable-parameter",
        severity: Info,
        summary: "What a tool can do is said only in its parameters' descriptions or allowed values",
        why: "No harness's keyword search reads those, so the words in them cannot find the tool.",
        source: seen_in("Claude Code 2.1.358, Codex 0.169.0, Grok Build 1.0.41"),
        test: Tool(schemas::unsearchable),
    },
    Rule {
        name: "no-boundary",
        severity: Info,
        summary: "Neither the description nor the instructions say what the tool is not for",
        why: "OpenAI advises naming the cases that a tool must not be used for, to cut down calls that nobody wanted.",
        source: METADATA,
        test: Tool(wording::no_boundary),
    },
    Rule {
        name: "no-title",
        severity: Info,
        summary: "A tool has no title",
        why: "Clients show people the title, and fall back on the bare name.",
        source: MCP_SCHEMA,
        test: Tool(names::no_title),
    },
    Rule {
        name: "front-matter",
        severity: Error,
        summary: "The front matter of a skill, command or agent is not valid YAML, or loses its description",
        why: "The format requires YAML. A harness that reads it strictly leaves the skill out.",
        source: SKILLS,
        test: Page(pages::front_matter),
    },
    Rule {
        name: "skill-name",
        severity: Warning,
        summary: "A skill has no name, or one that the format does not allow",
        why: "A name has at most 64 small letters, digits and single hyphens, with no hyphen at either end.",
        source: SKILLS,
        test: Page(pages::name),
    },
    Rule {
        name: "long-description",
        severity: Warning,
        summary: "A skill's description is over 1,024 characters",
        why: "That is the format's limit, and a harness need not show more.",
        source: SKILLS,
        test: Page(pages::long_description),
    },
    Rule {
        name: "no-when",
        severity: Warning,
        summary: "The description of a skill, command or agent does not say when to use it",
        why: "The model chooses from the name and description alone, so these must give the occasion as well as the job.",
        source: SKILLS,
        test: Page(pages::says_not_when),
    },
    Rule {
        name: "hidden-skill",
        severity: Warning,
        summary: "A skill is hidden from the model",
        why: "Such a skill is left out of the list that the model chooses from, so no description can make it fire.",
        source: seen_in("Claude Code 2.1.358"),
        test: Page(pages::hidden),
    },
    Rule {
        name: "long-body",
        severity: Info,
        summary: "A skill's body is over 500 lines",
        why: "The whole body enters the context each time that the skill is used. Files beside it are read only when they are needed.",
        source: SKILLS,
        test: Page(pages::long_body),
    },
    Rule {
        name: "no-note",
        severity: Warning,
        summary: "No note names a command-line tool",
        why: "No harness lists the programs on its path. The model learns of one only from the project's notes or from the prompt.",
        source: seen_in("Claude Code 2.1.358, Codex 0.169.0"),
        test: Program(pages::no_note),
    },
    Rule {
        name: "file-cut",
        severity: Error,
        summary: "An instruction file is over 32 KiB",
        why: "Codex shows its model the first 32 KiB of a project's instruction files, and tells neither it nor the user of the rest.",
        source: seen_in("Codex 0.169.0"),
        test: InstructionFile(instructions::cut),
    },
    Rule {
        name: "file-comment",
        severity: Info,
        summary: "An instruction file has an HTML comment",
        why: "Claude Code takes a comment that stands on its own lines out of the file. A rule that is written there reaches only other harnesses' models.",
        source: seen_in("Claude Code 2.1.358, Codex 0.169.0"),
        test: InstructionFile(instructions::comment),
    },
    Rule {
        name: "file-import",
        severity: Info,
        summary: "An instruction file imports another with `@`",
        why: "Claude Code adds the named file to the instructions. Codex does not, so its model has that text only if it chooses to read it.",
        source: seen_in("Claude Code 2.1.358, Codex 0.169.0"),
        test: InstructionFile(instructions::import),
    },
];
