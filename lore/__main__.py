import gc


def main() -> None:
    # Collecting after every 700 objects, as Python does, slows the imports, a search and a first index alike.
    gc.set_threshold(100_000)
    from lore.cli.main import main as run

    try:
        run()
    finally:
        gc.freeze()  # spares the exit a last collection


if __name__ == "__main__":
    main()
