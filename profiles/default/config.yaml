cores: all
# The default's solver is an x86-64 program, which a Mac without Rosetta can't start.
scheduler: greedy
# A job that was killed has stored its work as it went, so running it again loses nothing.
rerun-incomplete: true
