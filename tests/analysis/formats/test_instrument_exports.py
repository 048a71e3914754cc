"""Made-up spectra in the layouts of spectrometers and colour programs."""

import numpy as np
import pytest
from formats_support import damaged, refused_in_little_memory

from bandrig import InputError, read_spectra

NM, PERCENT = [400, 410, 420, 430, 440, 450], [12.5, 20.25, 31.5, 44.75, 52.5, 60.5]


def points(line, mark="."):
    return "".join(line.format(nm, value).replace(".", mark) + "\n" for nm, value in zip(NM, PERCENT, strict=True))


def cgats(fields, values, keywords=""):
    return (
        f'CGATS.17\nCREATED "today"  # a remark\n{keywords}\nBEGIN_DATA_FORMAT\nSAMPLE_NAME LAB_L {fields}\n'
        f'END_DATA_FORMAT\nNUMBER_OF_SETS 1\nBEGIN_DATA\n"dark skin" 38.1 {values}\nEND_DATA\n'
    )


def each(form, scale=1):
    return " ".join(form.format(nm, value * scale) for nm, value in zip(NM, PERCENT, strict=True))


def jcamp(title, table, more=""):
    return f"##TITLE= {title}\n##JCAMP-DX= 5 $$a remark\n##XUNITS= NANOMETERS\n##NPOINTS= 6\n{more}{table}##END=\n"


CXF = f"""<?xml version="1.0"?><cc:CxF xmlns:cc="http://colorexchangeformat.com/CxF3-core"><cc:Resources>
<cc:Object Name="a" Id="1"><cc:ColorValues><cc:ReflectanceSpectrum ColorSpecification="s" StartWL="400">
{each("{1}", 0.01)}</cc:ReflectanceSpectrum></cc:ColorValues></cc:Object>
<cc:ColorSpecification Id="s"><cc:WavelengthRange StartWL="380" Increment="10"/></cc:ColorSpecification>
</cc:Resources></cc:CxF>"""

EXPORTS = {
    "bare.txt": points("  {:.3e}   {:.4e}"),
    "spectrasuite.txt": "SpectraSuite Data File\n+++++\nIntegration Time (usec): 70000 (USB2)\n"
    ">>>>>Begin Processed Spectral Data<<<<<\n" + points("{:.2f}\t{}", ",") + ">>>>>End Processed Spectral Data<<<<<\n",
    "scope.jaz": "Jaz Data File\n+++++\nPixels: 6\n>>>>>Begin Processed Spectral Data<<<<<\nW\tD\tR\tS\tP\n"
    + points("{:.6f}\t1078.9\t31156.2\t9064.9\t{}")
    + ">>>>>End Processed Spectral Data<<<<<\n",
    "avantes.ttt": "M- \nIntegration time: 175 ms\nWave   ;Dark     ;Ref      ;Sample   ;Transmittance\n"
    "[nm]   ;[counts] ;[counts] ;[counts] ;[% transmittance] \n" + points("{:.2f};3.4050;6429.1;124.99;{}", ","),
    "craic.txt": "Time1=57ms:Average1=10:Objective=36X (3/31/2015 3:40:08 PM)\nReflectance\n\n10\n57.55\n"
    + points("{:.2f}\t{}"),
    "shimadzu.txt": '"tile - RawData"\n"Wavelength nm.","R%"\n' + points("{:.2f},{}"),
    "cary.csv": "tile,,\nWavelength (nm),%R,\n"
    + points("{:.4f},{},")
    + "\ntile\nInstrument  Cary 5000\nStart (nm) 450\n",
    "perkin.asc": "PE UV  SPECTRUM ASCII PEDS 4.00\n-1\ntile.Sample\n450\n350.0\n#GR\nnm\n%R\n1.0\n450.0\n6\n#DATA\n"
    + points("{:.6f}\t{}"),
    "fieldspec.txt": "Wavelength\ttile00001.asd\n"
    + "".join(f"{n}\t {v / 100}\n" for n, v in zip(NM, PERCENT, strict=True)),
    "ecostress.txt": "Name: Tile\nX Units: Wavelength (micrometers)\nY Units: Reflectance (percent)\n\n"
    + "".join(f" {n / 1000:.4f}\t{v}\n" for n, v in zip(NM[::-1], PERCENT[::-1], strict=True)),
    "minolta.csv": f"Data Name,L*(D65),a*(D65),{each('{}nm').replace(' ', ',')}\n"
    f"tile,61.2,-3.5,{each('{1}').replace(' ', ',')}\n",
    "linked.jdx": "##TITLE= EXPORT\n##BLOCKS= 2\n"
    + jcamp("PROCESSED SPECTRUM", "##XYPOINTS= (XY..XY)\n" + points("{:.2f}, {}", ","), "##YUNITS= Transmission (%)\n")
    + jcamp("DARK SPECTRUM", "##XYPOINTS= (XY..XY)\n" + points("{:.2f}, 1500.5", ",")),
    "runs.jdx": jcamp(
        "tile",
        "##XYDATA= (X++(Y..Y))\n400 1250 2025+3150\n430 4475 5250 6050\n",
        "##FIRSTX= 400\n##LASTX= 450\n##YFACTOR= 1E-4\n",
    ),
    "argyll.ti3": cgats(each("SPEC_{}"), each("{1}")),
    "argyll.sp": cgats(each("SPEC_{}"), each("{1}", 0.01), 'SPECTRAL_NORM "1.0"'),
    "profiler.txt": cgats(each("SPECTRAL_NM{}"), each("{1}", 0.01)),
    "babelcolor.txt": cgats(each("nm{}"), each("{1}", 0.01).replace(".", ",")),
    "pairs.it8": cgats(each("SPECTRAL_NM SPECTRAL_PCT"), each("{} {}")),
    "xrite.cxf": CXF,
}


@pytest.mark.parametrize("name", EXPORTS)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_an_export_gives_its_one_spectrum(tmp_path, name, newline):
    (tmp_path / name).write_text(EXPORTS[name], newline=newline)
    spectra = read_spectra(tmp_path / name)
    np.testing.assert_allclose(spectra.wavelength_nm, NM)
    np.testing.assert_allclose(spectra.values * 100, [PERCENT])


def test_a_raw_reading_can_still_be_picked(tmp_path):
    (tmp_path / "a.ttt").write_text(EXPORTS["avantes.ttt"])
    assert read_spectra(tmp_path / "a.ttt#Ref", unit="relative").values[0, 0] == 6429.1


@pytest.mark.parametrize("name", ["spectrasuite.txt", "runs.jdx", "argyll.ti3", "xrite.cxf"])
def test_an_export_without_its_end_is_refused(tmp_path, name):
    (tmp_path / name).write_text(EXPORTS[name][: -45 if name.endswith("txt") else -12])
    with pytest.raises(InputError, match="cut short"):
        read_spectra(tmp_path / name)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (cgats("LAB_A LAB_B", "1 2"), "holds no spectra: its fields are SAMPLE_NAME, LAB_L"),
        (EXPORTS["argyll.ti3"].replace("SETS 1", "SETS 999999999999"), "should have 1e.12 samples"),
        (EXPORTS["runs.jdx"].replace("2025+3150", "G75J125"), "packed JCAMP-DX"),
        (CXF.replace("ReflectanceSpectrum", "ColorCIELab"), "only colour values"),
        (CXF.replace("?>", '?><!DOCTYPE a [<!ENTITY b "cc"><!ENTITY c "&b;&b;">]>'), "EntitiesForbidden"),
    ],
    ids=range(5),
)
def test_an_unusable_export_is_refused_by_cause(tmp_path, content, cause):
    (tmp_path / "s.txt").write_text(content)
    with refused_in_little_memory(cause):
        read_spectra(tmp_path / "s.txt")


@pytest.mark.parametrize("name", ["scope.jaz", "linked.jdx", "runs.jdx", "argyll.ti3", "pairs.it8", "xrite.cxf"])
def test_a_damaged_export_is_read_or_refused_by_name(tmp_path, name):
    refused = 0
    for seed in range(100):
        (tmp_path / name).write_bytes(damaged(EXPORTS[name].encode(), seed))
        try:
            assert np.isfinite(read_spectra(tmp_path / name).values).all()
        except InputError as error:
            assert name in str(error)
            refused += 1
    assert refused > 20
