//! Between RGB and YCbCr, with R, G, B and Y from 0 to 1 and Cb and Cr from -0.5 to 0.5.

#[derive(Clone, Copy)]
pub struct Matrix {
    pub to_rgb: [[f32; 3]; 3],
    pub to_ycc: [[f32; 3]; 3],
}

impl Matrix {
    pub fn new((kr, kb): (f32, f32)) -> Self {
        let (kg, red, blue) = (1.0 - kr - kb, 2.0 * (1.0 - kr), 2.0 * (1.0 - kb));
        Self {
            to_rgb: [[1.0, 0.0, red], [1.0, -blue * kb / kg, -red * kr / kg], [1.0, blue, 0.0]],
            to_ycc: [[kr, kg, kb], [-kr / blue, -kg / blue, 0.5], [0.5, -kg / red, -kb / red]],
        }
    }

    #[inline(always)]
    pub fn rgb(&self, ycc: [f32; 3]) -> [f32; 3] {
        multiply(&self.to_rgb, ycc)
    }

    #[inline(always)]
    pub fn ycc(&self, rgb: [f32; 3]) -> [f32; 3] {
        multiply(&self.to_ycc, rgb)
    }
}

#[inline(always)]
fn multiply([a, b, c]: &[[f32; 3]; 3], [x, y, z]: [f32; 3]) -> [f32; 3] {
    [a[0] * x + a[1] * y + a[2] * z, b[0] * x + b[1] * y + b[2] * z, c[0] * x + c[1] * y + c[2] * z]
}
