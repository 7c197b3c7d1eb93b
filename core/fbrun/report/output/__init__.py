"""Writing a set of output files, all or none, without harm to any file of the user's."""

from fbrun.report.output.folder import FILES, check_folder, write
from fbrun.report.output.formats import Content
from fbrun.report.output.ownership import inputs_in, paths_in

__all__ = ["FILES", "Content", "check_folder", "inputs_in", "paths_in", "write"]
