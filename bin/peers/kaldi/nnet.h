// The LSTM cell and the network.
#ifndef KM_BIN_PEERS_KALDI_NNET_H
#define KM_BIN_PEERS_KALDI_NNET_H

#include <cudamatrix/cu-math.h>

#include "bin/peers/kaldi/row.h"

template <typename Real>
void TimeLstm(const Row &row) {
  const int cells = row.cols;
  const auto inputs = MakeNormalMatrix<Real>(row.rows, 5 * cells),
             peepholes = MakeNormalMatrix<Real>(3, cells);
  auto out = MakeNormalMatrix<Real>(row.rows, 2 * cells);
  row.TimeIfNamed("ComputeLstmNonlinearity",
                  [&] { kaldi::cu::ComputeLstmNonlinearity(inputs, peepholes, &out); });

  CuMatrix<Real> input_deriv(row.rows, 5 * cells), peephole_deriv(3, cells), repairs(5, cells);
  CuMatrix<double> values(5, cells), derivs(5, cells);
  CuVector<Real> config(10);
  config.Set(0.05);
  row.TimeIfNamed("BackpropLstmNonlinearity", [&] {
    kaldi::cu::BackpropLstmNonlinearity(inputs, peepholes, out, derivs, config, 1000, &input_deriv,
                                        &peephole_deriv, &values, &derivs, &repairs);
  });
}

// out += [in(t), in(t + 1)] * weights'
template <typename Real>
void AddTimeDelay(const CuMatrix<Real> &in, const CuMatrix<Real> &weights, CuMatrix<Real> *out) {
  for (const int delay : {0, 1}) {
    out->AddMatMat(1, in.RowRange(delay, out->NumRows()), kNoTrans,
                   weights.ColRange(delay * in.NumCols(), in.NumCols()), kTrans, 1);
  }
}

// Twelve factorised time-delay layers with a bypass, then a factorised log-softmax output.
template <typename Real>
void TimeTdnnf(const Row &row) {
  if (row.name != "tdnnf-forward") return;
  const int frames = row.rows;
  constexpr int kLayers = 12;
  constexpr int kWidth = 1536;
  constexpr int kBottleneck = 160;
  constexpr int kPrefinal = 256;
  constexpr int kOutputs = 6024;
  struct Layer {
    CuMatrix<Real> narrow, widen;
  };
  std::vector<Layer> layers(kLayers);
  for (Layer &layer : layers) {
    layer.narrow = MakeNormalMatrix<Real>(kBottleneck, 2 * kWidth, 0.015);
    layer.widen = MakeNormalMatrix<Real>(kWidth, 2 * kBottleneck, 0.04);
  }
  const auto features = MakeNormalMatrix<Real>(frames + 2 * kLayers, kWidth);
  const auto to_prefinal = MakeNormalMatrix<Real>(kPrefinal, kWidth, 0.02);
  const auto to_output = MakeNormalMatrix<Real>(kOutputs, kPrefinal, 0.05);
  CuVector<Real> bias(kWidth), scale(kWidth), shift(kWidth), output_bias(kOutputs);
  bias.SetRandn();
  scale.Set(1);
  row.Time([&] {
    CuMatrix<Real> x(features);
    for (const Layer &layer : layers) {
      CuMatrix<Real> narrow(x.NumRows() - 1, kBottleneck);
      AddTimeDelay(x, layer.narrow, &narrow);
      CuMatrix<Real> wide(x.NumRows() - 2, kWidth, kUndefined);
      wide.CopyRowsFromVec(bias);
      AddTimeDelay(narrow, layer.widen, &wide);
      wide.ApplyFloor(0);
      wide.MulColsVec(scale);
      wide.AddVecToRows(1, shift);
      wide.AddMat(0.66, x.RowRange(1, wide.NumRows()));
      x.Swap(&wide);
    }
    CuMatrix<Real> prefinal(frames, kPrefinal, kUndefined), out(frames, kOutputs, kUndefined);
    prefinal.AddMatMat(1, x, kNoTrans, to_prefinal, kTrans, 0);
    out.CopyRowsFromVec(output_bias);
    out.AddMatMat(1, prefinal, kNoTrans, to_output, kTrans, 1);
    out.ApplyLogSoftMaxPerRow();
  });
}

#endif
