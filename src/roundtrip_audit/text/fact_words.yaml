# Negations and spelt numbers outside English, by the first three letters of SONAR's codes.
# Each pattern matches a whole word in lower case. In Chinese and Japanese a character is a word.
negations:
  arb: '[وف]?(لا|لم|لن|ليس|ليست|غير|بدون|دون)'
  ces: ne(?!bo$|boť$|ž$|j[^sde])\w*|nikd[oy]|nic|nikoliv?|žádn\w+|bez|ani
  dan: ikke|aldrig|ingen|intet|ingenting|uden|hverken
  deu: nichts?|kein\w*|nie|niemals|niemand\w*|nirgend\w+|ohne|weder
  ell: δεν?|μην?|όχι|ποτέ|χωρίς|κανέν\w+|καμία|τίποτα|ούτε
  fin: ei|en|et|emme|ette|eivät|eikä|älä|ilman|koskaan
  fra: pas|non|jamais|rien|aucune?|nulle?|sans|ni
  hin: नहीं|न|मत|बिना
  ind: tidak|tak|bukan|belum|jangan|tanpa
  ita: non|no|mai|niente|nulla|nessun\w*|senza|né
  jpn: な|せ|ず|無|不|非|未
  nld: niets?|geen|nooit|niemand|nergens|zonder|noch
  nob: ikke|aldri|ingen|intet|ingenting|uten|h?verken
  pol: nie|nigdy|nikt|nic|żad[en]\w+|bez|ani
  por: não|nunca|jamais|nada|ninguém|nenhuma?|sem|nem
  rus: не|нет|ни|нельзя|никогда|никто|нич(то|его)|никак\w*|без
  spa: no|nunca|jamás|nada|nadie|ning[uú]n\w*|sin|ni|tampoco
  swe: inte|ej|aldrig|inge[nt]|inga|ingenting|utan|varken
  tur: (değil|yok|hiç)\w*|asla|\w{2,}m([ae](d[ıi]|z|y[ae]c|m[ıi]ş)|[ıiuü]yor)\w*
  ukr: не|ні|немає|ніколи|ніхто|нічого|жод[ен]\w+|без
  zho: 不|没|沒|无|無|未|非|别|別

# The languages whose numbers text2num reads, with its codes.
parsed: {dan: da, deu: de, fra: fr, ita: it, nld: nl, por: pt, spa: es}

# For the others, two to ten. One is left out, since it is often an article.
# An apostrophe splits a word, as in Ukrainian's five and nine.
numbers:
  arb: اثن(ان|ين) ثلاثة? أربعة? خمسة? ستة? سبعة? ثماني?ة? تسعة? عشرة?
  ces: dv(a|ě|ou) tř(i|í|ech) čtyři? pěti? šesti? sedmi? osmi? devět|devíti deset|deseti
  ell: δύο τρ(ία|εις) τέσσερ(α|ις) πέντε έξι ε[πφ]τά ο[κχ]τώ εννέα δέκα
  fin: kaksi kolme neljä viisi kuusi seitsemän kahdeksan yhdeksän kymmenen
  hin: दो तीन चार पा[ँं]च छह सात आठ नौ दस
  ind: dua tiga empat lima enam tujuh delapan sembilan sepuluh
  jpn: 二 三 四 五 六 七 八 九 十
  nob: to tre fire fem seks sju|syv åtte ni ti
  pol: dw(a|ie|óch) trz(y|ech) czter(y|ech) pięć sześć siedem osiem dziewięć dziesięć
  rus: дв(а|е|ух) тр(и|[её]х) четыр(е|[её]х) пят[ьи] шест[ьи] сем[ьи] восемь девят[ьи] десят[ьи]
  swe: två tre fyra fem sex sju åtta nio tio
  tur: iki üç dört beş altı yedi sekiz dokuz on
  ukr: дв(а|і|ох) три чотири ять шість сім вісім дев десять
  zho: 二|两|兩 三 四 五 六 七 八 九 十
