from promptci.cli.main import main

main(prog_name="promptci")
