"""What the reader refuses to open. Each limit is far above a real cardiac study."""

MAX_FILES = 100_000
MAX_FOLDER_DEPTH = 32
MAX_ZIP_DEPTH = 2
MAX_ZIP_BYTES = 16 << 30
"""All of a study's ZIP files together, once unpacked."""
MAX_ZIP_RATIO = 200
"""How many times its own size a ZIP may unpack to, once that exceeds `MAX_HEADER_BYTES`."""
MAX_FILE_BYTES = 1 << 30
"""One image file, NIfTI array or ZIP inside a ZIP, once unpacked."""
MAX_HEADER_BYTES = 32 << 20
MAX_SEQUENCE_DEPTH = 32
MAX_STUDY_FRAMES = 200_000
MAX_SERIES_PLANES = 1_000
MAX_CINE_FRAMES = 256
MAX_MATRIX = 2048
MAX_CINE_PIXELS = 1 << 27
"""Frames × rows × columns: 128 frames of 1024 × 1024."""
MAX_SCAN_VOXELS = 1 << 28
"""Phases × slices × rows × columns: 256 slices of 1024 × 1024."""
MAX_SCAN_DEPTH_MM = 1_000

MIN_SCAN_SLICES = 16
MIN_CINE_FRAMES = 10
MIN_MATRIX = 32
SPACING_RANGE_MM = (0.1, 6.0)
HEARTBEAT_RANGE_MS = (200.0, 2500.0)
