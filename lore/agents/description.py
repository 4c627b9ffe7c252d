"""The type that describes a coding agent or an editor, in plain data. Light: the hook imports it."""

from __future__ import annotations

import os

from lore.base import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from pathlib import Path
    from typing import Any
    from typing import NamedTuple as _Fields

    from lore.agents.agent_setup import AgentSetup
    from lore.agents.injected_context import ContextReader
    from lore.agents.settings_reader import SettingsReader
    from lore.agents.transcript_reader import TranscriptReader
else:

    class _Fields:
        """Stands in for NamedTuple, which takes too long to import. Fields are given by keyword."""

        def __init__(self, **fields):
            self.__dict__.update(fields)


# How memory reaches the model.
AT_START = "at start"  # it enters the history at a start, and prompts bring what has changed since
WITH_PROMPT = "with prompt"  # it enters the history with a prompt, whenever the history lacks it
IN_SYSTEM_PROMPT = "in system prompt"  # the latest text replaces the one before, and no history holds it

# Around all that the hook says at a tool call or at the end of a turn. Transcript readers leave it out.
RULES_OPENING = "<lore-rules>"
RULES_CLOSING = "</lore-rules>"


class AgentFolder(_Fields):
    """A folder of an agent's: `subfolder` of `$variable`, or of `~/default` where that variable is not set."""

    variable: str = ""
    default: str = ""
    subfolder: str = ""

    def child(self, name: str) -> AgentFolder:
        return AgentFolder(variable=self.variable, default=self.default, subfolder=os.path.join(self.subfolder, name))

    def path(self, env: Mapping[str, str]) -> str:
        """Return the folder as the environment gives it, which may be a relative path."""
        base = env.get(self.variable) or os.path.join(files.home(env), self.default)
        return os.path.join(base, self.subfolder)

    def absolute(self, env: Mapping[str, str]) -> Path:
        from pathlib import Path

        return Path(self.path(env)).absolute()


SHARED_SKILLS = AgentFolder(default=".agents", subfolder="skills")  # many agents read this folder


class ShellMarkers(_Fields):
    """The environment variables by which lore can tell that an agent is calling.

    List none that a person's own terminal in the same program has too, such as TERM_PROGRAM.
    """

    names: tuple[str, ...] = ()  # any of these is set in the shell where the agent runs commands
    values: tuple[tuple[str, str], ...] = ()  # likewise, but other programs use the name too, so the value counts
    persons_terminal: str = ""  # set in a terminal of the person's that inherits `names`
    others: tuple[str, ...] = ()  # these say who calls as well, by a rule of their own in detect_caller.py

    @property
    def variables(self) -> set[str]:
        """The names of all of them."""
        return {*self.names, *dict(self.values), *self.others, self.persons_terminal} - {""}


class Tool(_Fields):
    """What one of an agent's tools does, by the names of its arguments. It has only the fields that apply."""

    command: str = ""  # a shell command
    folder: str = ""  # where that runs, if not in the event's `cwd`
    patch: str = ""  # a patch in the form of `apply_patch`
    edited_file: str = ""
    new_text: str = ""
    old_text: str = ""  # what the new text replaces. A tool without it replaces the whole file.
    replacements: str = ""  # a list, of which each item has `new_text` and `old_text`, and perhaps its `edited_file`
    read_path: str = ""  # a file that it reads, or a folder that it searches
    # Not an argument: it runs a subagent, whose events cannot be told from its parent's.
    runs_unmarked_subagent: bool = False

    @property
    def can_be_refused(self) -> bool:
        """Whether a guard could stop a call of it."""
        return bool(self.command or self.patch or self.edited_file)


def deny_permission(reason: str) -> dict[str, Any]:
    """Return the answer that refuses a tool call, in Claude Code's form."""
    decision = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": decision}


def block(reason: str) -> dict[str, Any]:
    """Return the answer that keeps a turn from ending, in Claude Code's form."""
    return {"decision": "block", "reason": reason}


class ToolSupport(_Fields):
    """An agent's tools that guards and path facts concern, and how its hooks act on a call."""

    tools: dict[str, Tool]
    # Given the event that follows a shell command, says whether that ended with status 0.
    has_passed: Callable[[Mapping[str, Any]], bool]
    refuse: Callable[[str], dict[str, Any]]  # makes the answer that refuses a call, for this reason
    hold_turn: Callable[[str], dict[str, Any]] | None = None  # likewise for the end of a turn, if that can be held
    context_event: str = "PreToolUse"  # or PostToolUse: the one whose context reaches the model
    # Given an event, returns what it shares with the other calls that the model sent together with it.
    step_of: Callable[[Mapping[str, Any]], str] | None = None

    def matcher(self, event_name: str) -> str:
        """Return a regular expression for the tools whose PreToolUse, or PostToolUse, the hook has to see."""
        names = []
        for name, tool in self.tools.items():
            if tool.can_be_refused or tool.runs_unmarked_subagent or event_name == self.context_event:
                names.append(name)
        return f"^({'|'.join(names)})$"


class HookSupport(_Fields):
    """What an agent's hooks can do, and their limits. The hook branches on these, never on the agent's name."""

    delivery: str = AT_START
    # With WITH_PROMPT: a start's context stands before the history, outlasts compaction, and gives way to the next
    # start's. Memory then comes with the start, and prompts bring only what has changed.
    pins_start_context: bool = False
    # Its own names for events that lore knows by Claude Code's names, as pairs of (lore's, its own).
    event_names: tuple[tuple[str, str], ...] = ()
    # Whether it cuts a hook's context at `snapshot.PART_UNITS`, so that memory has to come in several parts.
    limits_context: bool = False
    # Whether events have a `transcript_path`. If so, an event without one is of a conversation that is not recorded.
    names_transcript: bool = True
    subagent_inherits_history: bool = False
    # Whether one prompt to a compacted conversation fires a start for `resume`, and then another for `compact`.
    compact_follows_resume: bool = False
    launch_folder_variable: str = ""  # names the folder where the conversation began, if an event's `cwd` can move
    settings_file: str = ""  # in its home: where setup puts the hooks
    tool_calls: ToolSupport | None = None  # if its hooks see tool calls
    # Given the environment and an event, says whether a person is at the client. Typed review needs it.
    is_attended: Callable[[Mapping[str, str], Mapping[str, Any]], bool] | None = None
    # Given an event, says whether it is from the agent's editor extension or app, where typed commands do not count.
    is_in_app: Callable[[Mapping[str, Any]], bool] | None = None
    # Returns the person's own words in a prompt, if the client can put others before them.
    typed_part: Callable[[str], str] | None = None
    # Finds in a transcript what hooks have added to the history.
    load_context_reader: Callable[[], ContextReader] | None = None
    # Returns an event with the fields that Claude Code's has, if its own has others.
    translate_event: Callable[[dict[str, Any]], dict[str, Any]] | None = None
    # Given the environment and an event, says whether it is from another program that runs this agent's hooks too.
    # That program has hooks of its own from lore, so these stay silent.
    is_from_other_program: Callable[[Mapping[str, str], Mapping[str, Any]], bool] | None = None
    context_key: str = ""  # of an answer, if its context is not within `hookSpecificOutput`
    message_key: str = "systemMessage"  # of an answer: the line for the person
    unused_events: tuple[str, ...] = ()  # of UserPromptSubmit and SessionEnd, those for which setup installs no hook

    def context_answer(self, own_event_name: str, context: str) -> dict[str, Any]:
        """Return the answer that adds text to what the model sees."""
        if self.context_key:
            return {self.context_key: context}
        return {"hookSpecificOutput": {"hookEventName": own_event_name, "additionalContext": context}}

    def context_in(self, answer: Mapping[str, Any]) -> str:
        """Return the text that an answer adds to what the model sees."""
        if self.context_key:
            return str(answer.get(self.context_key, ""))
        return str(answer.get("hookSpecificOutput", {}).get("additionalContext", ""))

    def own_event_name(self, name: str) -> str:
        """Return what the agent calls the event that lore knows by `name`."""
        return dict(self.event_names).get(name, name)

    def common_event_name(self, own_name: str) -> str:
        """Return lore's name for the event that the agent calls `own_name`."""
        for name, alias in self.event_names:
            if alias == own_name:
                return name
        return own_name


class InstructionSupport(_Fields):
    """Which instruction files an agent loads by itself. Declare only what is sure: lore leaves their facts out."""

    # The files of one folder, as alternatives: the first of which any file exists is loaded.
    names: tuple[tuple[str, ...], ...]
    chooses_in_each_folder: bool = False  # or else one alternative counts for all folders
    # The person's own file, as alternatives. `AgentFolder.child` names a file too.
    user_files: tuple[AgentFolder, ...] = ()
    # It reads from the checkout's top down to the working folder, or with this from the root of the file system.
    reads_above_checkout: bool = False
    max_bytes: int | None = None  # of all the project's files together. The rest is cut off.
    include_depth: int = 0  # how far it follows `@path`
    includes_from_checkout: bool = False  # or else a project's file includes only what is in the working folder
    rules_folder: str = ""  # in each folder: it holds Markdown files, of which those with `paths` load on demand
    user_rules_folder: AgentFolder | None = None
    nested_file_tools: tuple[str, ...] = ()  # these read a file, and so load the files of the folders on its way
    # The kinds of start at which it reads the files afresh. At any other, it may keep an earlier copy.
    reads_at: tuple[str, ...] = ("startup",)
    reads_at_each_prompt: bool = False
    can_be_told_to_read_again: bool = False  # and no event says so
    subagent_types: tuple[str, ...] | None = None  # those that get the files, if not all do
    is_always_published_for: bool = False  # teammates are taken to use this agent, whatever this machine has
    # Returns this declaration as the agent's settings change it. It raises UnsureWhatLoads if lore cannot tell.
    apply_settings: Callable[[InstructionSupport, SettingsReader], InstructionSupport] | None = None
    # Given the environment and a start's event, returns what the model really got of the files, if that is known.
    given_text: Callable[[Mapping[str, str], Mapping[str, Any]], str | None] | None = None

    def changed(self, **fields: Any) -> InstructionSupport:
        return InstructionSupport(**{**vars(self), **fields})


class McpSupport(_Fields):
    """Where an agent starts lore's MCP server, and how it tells that server of folders. The default: not known."""

    starts_in_conversation_folder: bool = False
    starts_in_unrelated_folder: bool = False  # wherever it was started itself, which may be in another project
    gives_roots: bool = True


class TranscriptSupport(_Fields):
    """Where an agent keeps its conversations, how they are read, and how a person resumes one."""

    folder: AgentFolder
    load_reader: Callable[[], type[TranscriptReader]]
    load_second_reader: Callable[[], type[TranscriptReader]] | None = None  # if it also keeps them in another form
    setting: str = ""  # lore's setting that names another folder
    database: str = ""  # the usual file in that folder, if conversations are rows of a database
    database_variable: str = ""  # names another such file
    resume_command: str = ""  # with {} for the conversation's id
    archive_folder: str = ""  # the name of the folder, beside that one, to which it moves archived conversations
    unarchive_command: str = ""
    other_places: Callable[[Mapping[str, str]], list[Path]] | None = None  # where else it may keep conversations
    path_in_project: tuple[str, ...] = ()  # of a file or folder inside each project, if it keeps them there instead

    @property
    def variables(self) -> list[str]:
        """The environment variables that say where the conversations are."""
        return [name for name in (self.folder.variable, self.database_variable) if name]

    def location(self, env: Mapping[str, str]) -> Path:
        """Return the folder or the database that these variables lead to."""
        return self.folder.absolute(env) / (env.get(self.database_variable) or self.database)

    def may_exist(self, env: Mapping[str, str]) -> bool:
        """Return False if the environment leads to no conversations, which spares loading the reader."""
        if self.path_in_project:
            return False
        places = [self.folder.absolute(env)]
        if self.archive_folder:
            places.append(places[0].with_name(self.archive_folder))
        if self.other_places:
            places += self.other_places(env)
        return bool(env.get(self.database_variable)) or not all(map(is_missing, places))


def is_missing(path: str | Path) -> bool:
    """Return whether nothing is at a path. One that cannot be looked at is not missing: its reader reports why."""
    try:
        os.stat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


class Agent(_Fields):
    """A coding agent or an editor. What lore does not know of it, or cannot do for it, keeps its default."""

    name: str  # in `--engine`, `lore setup NAME`, ops and the index
    title: str
    markers: ShellMarkers = ShellMarkers()
    home: AgentFolder | None = None  # of its user settings
    # Where it looks for the person's skills. Approved ones go to the first. If it reads SHARED_SKILLS, that must be
    # the first, or it would find each skill twice.
    skill_folders: tuple[AgentFolder, ...] = ()
    transcripts: TranscriptSupport | None = None
    hooks: HookSupport | None = None
    instructions: InstructionSupport | None = None
    mcp: McpSupport = McpSupport()
    load_setup: Callable[[], type[AgentSetup]] | None = None

    @property
    def folder_variables(self) -> list[str]:
        """The environment variables that say where it keeps its settings or its conversations."""
        variables = []
        if self.home and self.home.variable:
            variables.append(self.home.variable)
        if self.transcripts:
            variables += self.transcripts.variables
        return variables

    def setup(self, env: Mapping[str, str]) -> AgentSetup:
        """Return what connects lore to this agent, and knows whether it is connected. It must have `load_setup`."""
        assert self.load_setup
        return self.load_setup()(env)

    def resume_commands(self, quoted_session: str, transcript: str) -> list[str]:
        """Return the shell commands that resume the conversation in the file `transcript`, if any can."""
        support = self.transcripts
        if not support or not support.resume_command:
            return []
        commands = [support.resume_command]
        if support.archive_folder and support.archive_folder in transcript.split(os.sep):
            commands.insert(0, support.unarchive_command)
        return [command.format(quoted_session) for command in commands]
