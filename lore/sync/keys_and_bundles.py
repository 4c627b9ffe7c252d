"""Names that have moved to the modules below. It goes once nothing imports it."""

from lore.sync import bundle_export, bundle_import, local_envelopes, repair_log, sync_key

export = bundle_export.export_bundle
holdings = local_envelopes.LocalEnvelopes.of
import_bundle = bundle_import.import_bundle
set_key = sync_key.set_key
skip_gaps = repair_log.skip_gaps
verify = repair_log.verify
