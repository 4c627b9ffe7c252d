"""`lore sync invite`: a code with which another machine joins a hub, or the variables for containers."""

from lore.base import project_id, remote_address, settings
from lore.core import gate
from lore.core.context import Context
from lore.core.gate import Action
from lore.errors import InvalidValue, NoRemote, Unauthorized
from lore.sync import hub_tokens, sync_remotes
from lore.sync.keyring import KEY_VARIABLE, Keyring
from lore.wire import calls, invitation

MAX_TOKEN_LABEL = 64  # characters


def create_invitation(ctx: Context, hub_name: str | None, *, read_only: bool) -> invitation.Invitation:
    """Leave an invitation at a hub. It syncs first, so that the new machine finds everything."""
    gate.require(ctx.actor, Action.REVEAL, "invite a machine")
    keyring = Keyring.of(ctx)
    remotes = sync_remotes.select_remotes(ctx, hub_name)
    tokens = sync_remotes.tokens_for(ctx)
    hub = next((address for address in remotes if tokens.is_hub(address)), None)
    if hub is None:
        hint = (
            f"On the other machine run `lore sync join {remotes[0]}`. "
            "If it asks for the key, `lore config get sync_hmac_key` prints it here; "
            "a container needs that as LORE_SYNC_HMAC_KEY, and the address as LORE_SYNC_URL."
        )
        raise NoRemote("A code needs a hub, and this machine has a token for none.", hint=hint)

    code = invitation.make(keyring.require().kid, hub.url)
    wrapped_key = code.wrap(keyring.current_text())
    if len(wrapped_key) > calls.MAX_WRAPPED:
        raise InvalidValue("The passphrase is too long for an invitation.", hint="Make a key: `lore sync rotate`.")
    with sync_remotes.locked_session(ctx) as session:
        session.sync([hub])
        with session.connect(hub) as remote:
            if not remote.ask(calls.HelloCall()).writable:
                raise Unauthorized("A read-only token cannot invite.", hint="Invite from another machine.")
            remote.ask(calls.InviteCall(keyring.require().kid, code.lookup, wrapped_key, read_only))
    return code


def container_variables(ctx: Context, code: invitation.Invitation) -> dict[str, str]:
    """Redeem a code for the variables that a container needs, with a token of its own that can be revoked alone."""
    label = f"containers of {project_id.host_name()}"[:MAX_TOKEN_LABEL]
    with sync_remotes.connector_for(ctx).connect(remote_address.parse(code.url)) as hub:
        token = hub.ask(calls.RedeemCall(code.lookup, label)).token
    return {
        settings.variable_name("sync_url"): code.url,
        hub_tokens.TOKEN_VARIABLE: token,
        KEY_VARIABLE: Keyring.of(ctx).current_text(),
    }
