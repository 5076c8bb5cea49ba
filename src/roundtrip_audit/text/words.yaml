# English words that carry little of a sentence's meaning.
function words: [a, an, the, this, that, these, those, it, its, itself, who, whom, whose, which, what,
  there, here, be, is, am, are, was, were, been, being, have, has, had, having, do, does, did, will,
  would, shall, of, in, 'on', at, to, for, from, by, with, as, into, onto, upon, within, about, through,
  throughout, during, and, or, but, so, than, then, also, however, yet, while, when, where, how, such,
  very, just, one, up, out]

# The forms of each personal pronoun. The first stands for the others.
pronouns:
- [i, me, my, myself]
- [we, us, our, ours, ourselves]
- [you, your, yours, yourself, yourselves]
- [he, him, his, himself]
- [she, her, hers, herself]
- [they, them, their, theirs, themselves]

# wordfreq's codes. Its Chinese, Japanese and Korean lists need tokenizers that we don't install.
counted: {arb_Arab: ar, ben_Beng: bn, bos_Latn: sh, bul_Cyrl: bg, cat_Latn: ca, ces_Latn: cs, dan_Latn: da,
  deu_Latn: de, ell_Grek: el, eng_Latn: en, fin_Latn: fi, fra_Latn: fr, heb_Hebr: he, hin_Deva: hi,
  hrv_Latn: sh, hun_Latn: hu, ind_Latn: id, isl_Latn: is, ita_Latn: it, lit_Latn: lt, lvs_Latn: lv,
  mkd_Cyrl: mk, nld_Latn: nl, nob_Latn: nb, pes_Arab: fa, pol_Latn: pl, por_Latn: pt, ron_Latn: ro,
  rus_Cyrl: ru, slk_Latn: sk, slv_Latn: sl, spa_Latn: es, swe_Latn: sv, tam_Taml: ta, tgl_Latn: fil,
  tur_Latn: tr, ukr_Cyrl: uk, urd_Arab: ur, vie_Latn: vi, zsm_Latn: ms}
