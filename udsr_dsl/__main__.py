from udsr_dsl.cli.main import app

app(prog_name="udsr")
