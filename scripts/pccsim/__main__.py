from pccsim.commands.cli import main

main()
