from lore.cli.entry import main

main()
