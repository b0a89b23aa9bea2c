"""Installs the package with no extras outside the checkout, from a wheel and from a git URL, and runs its main job."""

import json
import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parent.parent
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def main() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        venv.create(folder / "env", with_pip=True)

        def run(command: str, *arguments: object, check: bool = True) -> subprocess.CompletedProcess[str]:
            words = [folder / "env/bin" / command, *map(str, arguments)]
            done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
            if check and done.returncode:
                sys.exit(done.stderr)
            return done

        subprocess.run(["git", "clone", "--quiet", ROOT, folder / "clone"], check=True)
        run("pip", "install", "torch==2.13.0")
        run("pip", "wheel", "--no-deps", folder / "clone")
        for source in (next(folder.glob("*.whl")), f"git+{ROOT.as_uri()}"):
            run("pip", "uninstall", "--yes", "hf-relatedness")
            run("pip", "install", source)
            reply = json.loads(run("hf-relatedness", "reply", "My laptop died again.", "--model", MODEL).stdout)[
                "reply"
            ]
            print(f"{source}\n  {reply}")
            for needs_an_extra in (["serve"], ["index", "--language", "ja", "--corpus", "ja.csv", "--output", "ja"]):
                (folder / "ja.csv").write_text("utterance,response\n猫が好き,犬も好き\n", encoding="utf-8")
                message = run("hf-relatedness", *needs_an_extra, check=False).stderr.strip()
                print(f"  {message}")
                if not reply or "pip install" not in message:
                    sys.exit("expected a reply, and an install command")
            run("hf-relatedness", "export", "space", "--output", "space", "--overwrite")
            if not (folder / "space/hf_relatedness/serving/playground.css").is_file():
                sys.exit("the playground's files were not installed")


if __name__ == "__main__":
    main()
