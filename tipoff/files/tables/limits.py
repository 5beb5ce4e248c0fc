"""Every size that a user's file can choose has a cap here, with its reason."""

# MovieLens 10M takes 265 MB, and two million products with a URL each take less.
FILE_BYTES = 512 * 2**20
# Likewise MovieLens 10M, with room to spare. Every line is held in memory.
LINES = 12_000_000
# Fifty times the longest review that Goodreads takes.
LINE_CHARS = 2**20

# 100,000 Goodreads rows without reviews take 25 MB. It caps what a zip unpacks to as well.
EXPORT_BYTES = 64 * 2**20
# Several times what anyone can watch or read in a life.
EXPORT_ROWS = 250_000

# A Letterboxd zip has one file for each list, and a workbook a few for each sheet.
ZIP_MEMBERS = 10_000
# Sheets pack about ten to one, and a bomb a thousand to one.
ZIP_RATIO = 200
# A sheet is unpacked as a full rectangle, at 32 bytes a cell, however few cells are filled.
SHEET_CELLS = 10_000_000
# A workbook may span this many cells whatever its size, and above that one for each unpacked byte.
SPARSE_CELLS = 1_000_000
# A sheet's XML nests about ten deep.
XML_DEPTH = 64

# The header and the separator are looked for in this many rows that are not empty, among this
# many lines, and in as many cells of a row as a spreadsheet can have.
SAMPLE_ROWS = 60
SAMPLE_LINES = 10_000
SAMPLE_CELLS = 16_384
# A table is looked for in this many sheets of a workbook.
SHEETS = 16

# A title that more products share than this is matched by id alone, which keeps an import linear.
NAMESAKES = 256
# Longer than nearly every title. The rest of a longer one is ignored when titles are compared.
TITLE_CHARS = 400
