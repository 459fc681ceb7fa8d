"""What `fuzzing` feeds. Given a scratch folder, each target gives a function that tries one input.

One that has something to close is a context manager, which gives that function.
"""

import importlib

# By module, each with its part of a million inputs. The quick and the exposed get the most.
# All take about 12 minutes of one core.
COUNTS = {
    "streams": {
        "packets": 140_000,
        "other_apps": 110_000,
        "vmc_bodies": 15_000,
        "landmarks": 70_000,
        "body": 50_000,
        "speech": 40_000,
    },
    "recordings": {
        "take_bytes": 2_000,
        "take_content": 2_000,
        "app_csv": 4_000,
        "other_tables": 3_000,
        "audio2face": 8_000,
        "zips": 3_000,
        "captures": 2_000,
        "sounds": 2_000,
        "sound_files": 3_000,
        "marks": 4_000,
        "take_lists": 2_000,
        "take_indexes": 2_000,
    },
    "documents": {
        "settings": 5_000,
        "profiles": 8_000,
        "mappings": 10_000,
        "poses": 8_000,
        "keys": 5_000,
        "settings_edits": 10_000,
        "typed_text": 70_000,
        "urls": 35_000,
        "file_lists": 3_000,
        "steam_libraries": 3_000,
    },
    "clients": {
        "requests": 50_000,
        "characters": 15_000,
        "bake_jobs": 10_000,
    },
    "page": {
        "page_requests": 20_000,
        "job_messages": 20_000,
    },
    "bridge": {
        "bridge_stream": 179_000,
        "bridge_csv": 15_000,
        "bridge_gltfs": 8_000,
        "bridge_zips": 8_000,
        "bridge_properties": 10_000,
    },
    "models": {
        "meshes": 3_000,
        "bvhs": 2_000,
        "gltfs": 2_000,
        "figures": 4_000,
        "materials": 2_000,
        "vrms": 2_000,
        "compressed": 2_000,
        "meshopts": 2_000,
        "arrays": 2_000,
        "markers": 5_000,
    },
    "weights": {
        "dnas": 8_000,
        "bindings": 2_000,
        "face_weights": 3_000,
        "lip_sync_weights": 2_000,
        "body_weights": 2_000,
        "tracker_models": 3_000,
    },
}
TARGETS = {target: count for counts in COUNTS.values() for target, count in counts.items()}


def load_target(name):
    """Import only the module that has it, which is all that its process needs."""
    (module,) = (module for module, counts in COUNTS.items() if name in counts)
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
