"""Finding the conversations that SpecStory saves in a project, as .specstory/history/*.md."""

import os

from lore.agents import transcript_lines
from lore.agents.project_file_reader import ProjectFileReader
from lore.agents.specstory.description import SPECSTORY, TRANSCRIPTS
from lore.agents.transcript_reader import Record


class SpecStoryReader(ProjectFileReader):
    engine = SPECSTORY.name
    endings = (".md",)
    path_in_project = TRANSCRIPTS.path_in_project

    @classmethod
    def source_name(cls, path: str, name: str) -> str | None:
        if name.endswith(cls.endings) and not os.path.islink(path):
            return path
        return None

    @classmethod
    def records(cls, path: str) -> list[Record]:
        from lore.agents.specstory import chat_markdown

        return chat_markdown.records(transcript_lines.read_whole(path), os.path.basename(path))
