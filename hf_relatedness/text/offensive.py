"""Slurs and obscenities, which are never boosted unless asked for. The model may still say them by itself.

A word with a harmless sense is here too if the other one is common: leaving it unboosted costs nothing.
"""

import re
from functools import lru_cache

from hf_relatedness.text.words import JAPANESE_LETTER

_ANYWHERE = """
    fuck shit cunt nigg bitch whore slut faggot asshole arsehole cocksuck dickhead blowjob handjob rimjob cumshot
    gangbang porn dildo masturbat wank jizz bollock douchebag motherf retarded
"""
_WHOLE = """
    anal arse ass badass dumbass fatass jackass smartass asshat asswipe ballsack bastard bellend boner boob boobie
    bugger bukkake butthole clit cock crap crappy creampie cum cumming cuck damn damned dammit damnit goddamn goddam
    goddamned goddammit deepthroat dick dong douche fck fcking fkn fking fuk fukin fuckin effing fap fellatio hentai
    hoe hooker horny milf minge nutsack orgy piss pissy poon prick pussy rape raping rapist schlong scumbag shag shat
    skank skanky slag smut snatch stfu gtfo wtf af thot tit titty tittie tosser turd twat xxx
    abo beaner chinaman chink chinky coolie coon cracker cripple dago darkie darky dyke eskimo fag faggy gimp golliwog
    gook gringo gyp gypsy heeb homo honky honkey hymie injun jap jigaboo kaffir kike kraut ladyboy lesbo libtard
    midget mongoloid mulatto muzzie negress negro paki pickaninny pikey polack poof poofter queer raghead redneck
    redskin retard sambo shemale sissy sodomite spastic spaz spic spick squaw tard towelhead tranny wetback wigger wog
    wop yid zipperhead
    くそ クソ 糞 ばか バカ 馬鹿 あほ アホ 阿呆 ボケ カス クズ 死ね 殺せ 畜生 ちくしょう ブス デブ ハゲ ババア ジジイ
    チョン シナ 支那 鮮人 土人 毛唐 黒んぼ 乞食 非人 穢多 めくら 盲 つんぼ 聾 びっこ かたわ 片輪 白痴 池沼 ガイジ ホモ
    オカマ おかま レズ 売女 エロ ファック
"""
_JAPANESE_ANYWHERE = """
    まんこ マンコ ちんこ チンコ ちんぽ チンポ ちんちん おっぱい オナニー セックス フェラチオ ザーメン 中出し レイプ
    強姦 ヤリマン ビッチ きちがい キチガイ 気違い 基地外 ニガー 淫売 淫乱 くたばれ クソ野郎 糞野郎
"""
_WORDS = frozenset(_WHOLE.split())
_PART = re.compile("|".join([*_ANYWHERE.split(), *_JAPANESE_ANYWHERE.split()]))
_ENDING = re.compile(r"(?:(?<=[sxho])es|ed|ing|z)$")


@lru_cache(2**17)
def is_offensive(term: str) -> bool:
    """Whether a folded word or phrase holds one, in any inflection."""
    if _PART.search(term):
        return True
    words = [term] if JAPANESE_LETTER.search(term) else re.findall(r"\w+", term)
    return any(
        {word, word[:-1] if word[-1] in "sd" else word, _ENDING.sub("", word), re.sub("ies$", "y", word)} & _WORDS
        for word in words
    )
