from fbrun.cli import main

main(prog_name="fbrun")
