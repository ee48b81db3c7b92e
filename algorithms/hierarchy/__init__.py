"""From a spanning forest to clusters: the condensed tree, selection and scores."""
