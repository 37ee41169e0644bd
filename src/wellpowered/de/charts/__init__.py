"""What the figures of every study show, as plain data. `de.plots` draws them with matplotlib, and a report's page does
so by itself, since loading matplotlib takes longer than the analysis."""
