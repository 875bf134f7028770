"""Playing suites of goals, and reporting on them."""
