from tailchain.cli.main import cli

cli()
