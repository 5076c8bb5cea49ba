"""The name of every file that the report can write into figures/ and tables/."""

FIGURE_FORMATS = ("svg", "pdf", "png")
FIGURES = ("rates", "length", "noise", "categories", "cosine", "risk", "words")
CSV_TABLES = (
    *("rates", "by_column", "by_length", "by_category", "by_subcategory", "causes", "partings"),
    *("corrected_by_length", "corrected_by_category", "by_input_kind", "comparisons", "pairs"),
    *("cosine_bins", "cosine_thresholds", "scores", "recommended", "predictions"),
    *("by_substituted", "words", "substitutions", "disputed", "definitions"),
)
LATEX_TABLES = (  # in the order of paper.tex
    *("headline", "telling_examples", "comparisons", "kinds", "corrected_kinds", "lengths"),
    *("corrected_lengths", "cosine_thresholds", "gates", "agreement", "words", "by_column"),
)

FIGURE_FILES = tuple(f"{name}.{suffix}" for name in FIGURES for suffix in FIGURE_FORMATS)
RISK_FIGURE_FILES = tuple(f"risk.{suffix}" for suffix in FIGURE_FORMATS)  # of the grounding study
TABLE_FILES = (*(f"{name}.csv" for name in CSV_TABLES), *(f"{name}.tex" for name in LATEX_TABLES))
