cores: all
# The default's solver is an x86-64 program, which a Mac without Rosetta can't start.
scheduler: greedy
# Stamps say what is finished, and the output folder has its own lock, which no kill leaves behind.
# See src/roundtrip_audit/pipeline/plan.py.
rerun-triggers: [mtime]
ignore-incomplete: true
nolock: true
