"""The descriptions of agents that lore only recognises in a shell, so that the gate stages what they write."""

from lore.agents.description import Agent, ShellMarkers

GOOSE = Agent(
    name="goose",
    title="Goose",
    markers=ShellMarkers(names=("GOOSE_TERMINAL",), values=(("AGENT", "goose"),)),
)
AMP = Agent(
    name="amp",
    title="Amp",
    markers=ShellMarkers(names=("AMP_CURRENT_THREAD_ID",), values=(("AGENT", "amp"),)),
)
