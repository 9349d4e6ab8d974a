def by_model(result, column):
    ranking = result.tables["ranking"]
    return dict(zip(ranking["model"].tolist(), ranking[column].tolist(), strict=True))
